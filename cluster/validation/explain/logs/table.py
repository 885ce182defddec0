"""Loads the table of known faults from `faults/`. docs/extending.md describes its fields."""

import math
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from cluster.results import Status

GIB_PER_HUNDREDTH = 1.2  # of a GB10's memory

Role = Literal["cause", "hint", "symptom", "slowdown", "family"]


@dataclass(frozen=True, eq=False)
class Fault:
    check: str
    patterns: list[str]
    summary: str
    example: str
    source: str
    fix: str = ""
    status: Status = "fail"
    role: Role = "cause"
    waits: bool = False

    @cached_property
    def _compiled(self) -> list[re.Pattern[str]]:
        return [
            re.compile(pattern.replace(" ", r"\s"), re.MULTILINE | re.DOTALL)
            for pattern in self.patterns
        ]

    def matches(self, text: str) -> Iterator[re.Match[str]]:
        """Yield every match in the text. A space in a pattern also matches the end of a line."""
        for pattern in self._compiled:
            yield from pattern.finditer(text)

    def words(self, match: re.Match[str]) -> tuple[str, str]:
        """Return the summary and the fix, with the figures that the match captured."""
        groups = [" ".join(group.split()) for group in match.groups() if group is not None]
        more = {}
        if "needed" in match.groupdict():
            short = max(float(match["needed"]) - float(match["available"]), 0.01)
            more = {
                "short": f"{round(short, 2):g}",
                "share": f"{math.ceil(short / GIB_PER_HUNDREDTH) / 100:.2f}",
            }
        return self.summary.format(*groups, **more), self.fix.format(*groups, **more)


@cache
def known_faults() -> tuple[Fault, ...]:
    files = sorted(Path(__file__).with_name("faults").glob("*.toml"))
    return tuple(
        Fault(**row) for file in files for row in tomllib.loads(file.read_text("utf-8"))["fault"]
    )
