"""Compares two benchmarks, and sums up how their set-ups differ, as rows and as text."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from cluster.serving.bench.figures import (
    SUBJECT,
    Figure,
    Row,
    caveats,
    compare_figures,
    compare_setups,
)
from cluster.text import counted, listed

NAMED_SETTINGS = 3  # in the line that sums up the engine's settings


class Benchmark(Protocol):
    """What a comparison needs of a stored benchmark."""

    @property
    def correct(self) -> bool: ...

    def as_figures(self) -> list[Figure]: ...

    def as_setup(self) -> dict[str, str]: ...


@dataclass
class Comparison:
    """Two benchmarks side by side. Show `subject`, `figures`, `conditions`, then `details`."""

    first: Benchmark
    second: Benchmark

    @cached_property
    def figures(self) -> list[Row]:
        first, second = ("right" if side.correct else "wrong" for side in (self.first, self.second))
        rows = compare_figures(self.first.as_figures(), self.second.as_figures())
        return [*rows, Row("17 times 23", first, second)]

    @cached_property
    def setup(self) -> list[Row]:
        return compare_setups(self.first.as_setup(), self.second.as_setup())

    @property
    def subject(self) -> list[Row]:
        """Return what was measured: the model, the engine and the nodes."""
        return [row for row in self.setup if row.name in SUBJECT]

    @property
    def conditions(self) -> list[Row]:
        return [row for row in self.setup if not row.is_detail and row.name not in SUBJECT]

    @property
    def details(self) -> list[Row]:
        """Return the engine's flags and variables."""
        return [row for row in self.setup if row.is_detail]

    @property
    def details_summary(self) -> str:
        differing = caveats(self.details)
        if not differing:
            return "The engine's settings are the same."
        names = differing[:NAMED_SETTINGS]
        if len(differing) > NAMED_SETTINGS:
            names.append(f"{len(differing) - NAMED_SETTINGS} more")
        return f"The engine's settings differ in {listed(names)}."

    @property
    def caveats(self) -> list[str]:
        return caveats(self.setup)

    @property
    def verdict(self) -> str:
        names = caveats([*self.subject, *self.conditions])
        settings = caveats(self.details)
        if settings:
            names.append(counted(len(settings), "engine setting"))
        if names:
            return (
                "Not a controlled comparison."
                f" Besides the cabling, these differ or are unknown: {listed(names)}."
            )
        if any(row.remark for row in self.setup):
            return "A controlled comparison: only the cabling or the transport differs."
        return "The two set-ups are the same."

    @property
    def text(self) -> str:
        """Return the comparison as a table, indented so that a forum shows it as it is."""
        gap = Row("", "", "")
        heading = Row("", str(self.first), str(self.second))
        rows = [heading, *self.subject, gap, *self.figures, gap, *self.conditions]
        cells = [
            [" ".join(cell.split()) for cell in (row.label, row.first, row.second, row.remark)]
            for row in rows
        ]
        widths = [min(50, max(map(len, column))) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)) for row in cells]
        lines += ["", self.details_summary, self.verdict]
        lines.append("Each figure is a median, with the lowest and highest sample.")
        return "\n".join(f"    {line}".rstrip() for line in lines)
