"""Sends many requests to a local server at once, and times each line of each answer.

The clock is the node's, so SSH adds nothing to the times.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from .basics import Call, by_name

MAX_LINES = 20_000


def streams(
    call: Call, url: str, bodies: list[str], headers: dict[str, str], timeout: float
) -> list[tuple[int, list[tuple[float, str]]]]:
    began = time.monotonic()

    def ask(body: str) -> tuple[int, list[tuple[float, str]]]:
        status, lines = 0, []
        with closing(call.host.stream(url, body, headers, timeout)) as answer:
            for status, line in answer:  # noqa: B007 (the last status is the one returned)
                if line.strip():
                    lines.append((time.monotonic() - began, line))
                if call.stop.is_set() or len(lines) > MAX_LINES:
                    break
        return status, lines

    with ThreadPoolExecutor(len(bodies)) as pool:
        return list(pool.map(ask, bodies))


OPERATIONS = by_name("", streams)
