"""Arranges counts of usage into the rankings and daily series that the Usage page shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

Row = dict[str, Any]

DEFAULT_DAYS = 30
KEPT_DAYS = 731  # older days are added up
COUNTS = ("requests", "prompt_tokens", "completion_tokens")
COLUMNS = ("day", "person", "token", "cluster", "model", *COUNTS)  # of an export
# The fields that tell one model, person or key from another.
GROUPS = {"model": ("model",), "person": ("person",), "key": ("token", "person")}
MAX_SERIES = 6  # more colours cannot be told apart


class Total(NamedTuple):
    names: tuple[str, ...]
    requests: int
    prompt_tokens: int
    completion_tokens: int

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def label(self) -> str:
        first, *others = self.names
        return " ".join((first, *(f"({name})" for name in others)))


def total_of(rows: list[Row], names: tuple[str, ...] = ()) -> Total:
    return Total(names, *(sum(row[count] for row in rows) for count in COUNTS))


def ranking(rows: Iterable[Row], group: str) -> list[Total]:
    """Return the total of each model, person or key, the one with most tokens first."""
    members = defaultdict(list)
    for row in rows:
        members[_names(row, group)].append(row)
    totals = (total_of(own, names) for names, own in members.items())
    return sorted(totals, key=lambda total: (-total.tokens, -total.requests, total.names))


def daily(
    rows: list[Row], group: str, days: list[date], *counts: str
) -> list[tuple[str, list[int]]]:
    """Return a label and each day's sum of `counts`, for the largest few and for the rest."""
    ranked = ranking(rows, group)
    apart = ranked if len(ranked) <= MAX_SERIES else ranked[: MAX_SERIES - 1]
    labels = [total.label for total in apart]
    if len(apart) < len(ranked):
        labels.append(f"{len(ranked) - len(apart)} others")
    places = {total.names: place for place, total in enumerate(apart)}
    sums: Counter[tuple[int, date]] = Counter()
    for row in rows:
        place = places.get(_names(row, group), len(apart))
        sums[place, row["day"]] += sum(row[count] for count in counts)
    return [(label, [sums[place, day] for day in days]) for place, label in enumerate(labels)]


def _names(row: Row, group: str) -> tuple[str, ...]:
    return tuple(row[field] for field in GROUPS[group])
