"""Counts a server's running requests from its TCP connections, for an engine without metrics."""

import re

STREAMING_MS = 3000  # a connection that has sent within this time may be in the middle of a stream


def command(port: int) -> list[str]:
    return ["ss", "-HtniO", "state", "established", f"sport = :{port}"]


def count_busy(text: str) -> int:
    """Return how many connections await an answer or are getting one. Idle ones do not count."""
    return sum(map(_is_busy, text.splitlines()))


def _is_busy(line: str) -> bool:
    # `ss` leaves out a figure that is 0. The two times are milliseconds since the last data.
    figures = dict(re.findall(r"\b(bytes_received|lastsnd|lastrcv):(\d{1,20})", line))
    sent, received = (int(figures.get(name, 0)) for name in ("lastsnd", "lastrcv"))
    return "bytes_received" in figures and (received < sent or sent < STREAMING_MS)
