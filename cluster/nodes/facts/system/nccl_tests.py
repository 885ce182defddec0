"""Parses the report of an nccl-tests program, such as `all_gather_perf`."""

import re
from typing import NamedTuple

_NUMBER = r"\d{1,15}(?:\.\d{1,9})?(?:e[+-]?\d{1,2})?"
_TIMING = rf"\s+{_NUMBER}\s+{_NUMBER}\s+({_NUMBER})\s+(\d{{1,15}}|N/A)"
_ROW = re.compile(rf"\s*(\d{{1,15}})\s+\d+\s+\w+\s+\w+\s+-?\d+{_TIMING}{_TIMING}\s*")


class Row(NamedTuple):
    size: int  # bytes
    busbw: float  # GB/s, out of place
    in_place_busbw: float
    wrong: int


class Report(NamedTuple):
    collective: str
    ranks: int  # 0 if the list of devices is cut off
    rows: tuple[Row, ...]
    average: float  # bus bandwidth, GB/s: as printed, or else that of the rows
    wrong: int

    @property
    def best(self) -> float:
        return max((max(row.busbw, row.in_place_busbw) for row in self.rows), default=self.average)


def parse_report(text: str) -> Report | None:
    """Return the report, or None if it has neither a row nor the average.

    Its closing "OK" is ignored, since that only says that the data arrived.
    """
    rows = tuple(_row(*match.groups()) for match in map(_ROW.fullmatch, text.splitlines()) if match)
    printed = re.search(rf"Avg bus bandwidth\s*:\s*({_NUMBER})", text)
    if not (rows or printed):
        return None
    average = (
        float(printed[1])
        if printed
        else sum(row.busbw + row.in_place_busbw for row in rows) / len(rows) / 2
    )
    name = re.search(r"Collective test \w+: (\w+)", text)
    bounds = re.search(r"Out of bounds values\s*:\s*(\d{1,15})", text)
    wrong = max(sum(row.wrong for row in rows), int(bounds[1]) if bounds else 0)
    ranks = set(re.findall(r"#\s+Rank\s+(\d+)", text))
    return Report(name[1] if name else "", len(ranks), rows, average, wrong)


def _row(size: str, busbw: str, wrong: str, in_place: str, wrong_in_place: str) -> Row:
    errors = sum(int(count) for count in (wrong, wrong_in_place) if count != "N/A")
    return Row(int(size), float(busbw), float(in_place), errors)
