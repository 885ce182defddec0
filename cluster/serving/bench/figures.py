"""A benchmark's figures, and two runs side by side."""

import shlex
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

# What a comparison of layouts means to vary. Anything else that differs spoils it.
LAYOUT = ("Topology", "Transport")


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str  # "tok/s" or "ms"
    samples: tuple[float, ...]

    @property
    def median(self) -> float:
        return median(self.samples)

    def __str__(self) -> str:
        spread = (
            f" ({min(self.samples):.1f} to {max(self.samples):.1f})" if self.samples[1:] else ""
        )
        return f"{self.median:.1f} {self.unit}{spread}"

    def to_json(self) -> dict[str, Any]:
        samples = [round(sample, 3) for sample in self.samples]
        summary = {"median": median(samples), "min": min(samples), "max": max(samples)}
        return {"name": self.name, "unit": self.unit, "samples": samples, **summary}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Figure":
        return cls(data["name"], data["unit"], tuple(data["samples"]))


class Row(NamedTuple):
    name: str
    first: str
    second: str
    remark: str = ""


def compare_figures(first: list[Figure], second: list[Figure]) -> list[Row]:
    before, after = ({figure.name: figure for figure in figures} for figures in (first, second))
    return [
        Row(
            name,
            str(before.get(name, "")),
            str(after.get(name, "")),
            _change(before.get(name), after.get(name)),
        )
        for name in before | after
    ]


def _change(first: Figure | None, second: Figure | None) -> str:
    if not (first and second and first.median):
        return ""
    change = f"{second.median / first.median - 1:+.0%}"
    if min(len(first.samples), len(second.samples)) < 2:
        return f"{change}, spread unknown"
    overlap = max(min(first.samples), min(second.samples)) <= min(
        max(first.samples), max(second.samples)
    )
    return f"{change}, within the spread" if overlap else change


def compare_setups(first: dict[str, str], second: dict[str, str]) -> list[Row]:
    """What is unknown for either run may differ too."""
    rows = []
    for name in first | second:
        a, b = first.get(name, "not set"), second.get(name, "not set")
        remark = (
            "unknown"
            if "" in (a, b)
            else ""
            if a == b
            else "compared"
            if name in LAYOUT
            else "differs"
        )
        rows.append(Row(name, a or "unknown", b or "unknown", remark))
    return rows


def caveats(setup: list[Row]) -> list[str]:
    return [row.name for row in setup if row.remark in ("differs", "unknown")]


def flags_of(argv: list[str]) -> dict[str, str]:
    """An engine's command as one entry a flag, less those that only say where it runs."""
    places = (
        "--host",
        "--port",
        "--master-addr",
        "--master-port",
        "--dist-init-addr",
        "--rpc",
        "--api-key",
    )
    flags: dict[str, list[str]] = {}
    current = flags["Command"] = []
    for word in argv:
        if word.startswith("-") and word.lstrip("-")[:1].isalpha():
            name, _, value = word.partition("=")
            current = flags[name] = [value] if value else []
        else:
            current.append(word)
    return {name: shlex.join(words) or "on" for name, words in flags.items() if name not in places}
