"""Parses the tables of `ib_write_bw` and `ib_write_lat`.

Their exit codes prove nothing, and their JSON may be invalid.
"""

import re
from statistics import fmean

# Older builds say MB and mean MiB.
_TO_GBPS = {"Gb": 1.0, "MiB": 8 * 2**20 / 1e9, "MB": 8 * 2**20 / 1e9}


def _column(text: str, heading: str) -> list[tuple[float, float]]:
    """Return each row's message size and value, under the first header with this column."""
    lines = iter(text.splitlines())
    header = next(
        (line[line.index("#bytes") :] for line in lines if heading in line.partition("#bytes")[2]),
        "",
    )
    column = len(re.findall(r"#|\]", header.partition(heading)[0]))
    rows = (line.split() for line in lines)
    return [
        (float(cells[0]), float(cells[column]))
        for cells in rows
        if len(cells) > column
        and all(re.fullmatch(r"[0-9]{1,20}(\.[0-9]+)?", cell) for cell in cells)
    ]


def parse_bandwidth(text: str) -> float | None:
    """Return the average Gb/s at the last message size, or None if no row was printed."""
    for unit, factor in _TO_GBPS.items():
        rows = _column(text, f"BW average[{unit}/sec]")
        if rows:
            return fmean(rate for size, rate in rows if size == rows[-1][0]) * factor
    return None


def parse_latency(text: str) -> float | None:
    """Return the typical microseconds at the first message size.

    A test with a duration prints only an average, which is then used.
    """
    rows = _column(text, "t_typical[usec]") or _column(text, "t_avg[usec]")
    return rows[0][1] if rows else None


def is_uncalibrated(errors: str) -> bool:
    """Return whether perftest failed to time its clock, as on a busy CPU.

    It then prints 0 Gb/s or `inf`, and exits 0.
    """
    return "Correlation coefficient r^2" in errors
