"""Which findings a change brought with it."""

from collections.abc import Iterable

from cluster.results import Result

SEVERITY = {"unknown": 1, "warn": 2, "fail": 3}

# How bad each check was at each place. It is plain JSON, so that it can outlive the panel.
Marks = dict[str, int]


def is_skew(result: Result) -> bool:
    """Versions must differ while some nodes are updated and others are not."""
    return result.check.startswith("skew.")


def _places(result: Result) -> list[str]:
    """Apart, since a finding that loses one of its nodes is no new finding."""
    return [f"{result.check}@{place}" for place in result.ends or result.nodes or ("",)]


def marks_of(results: Iterable[Result]) -> Marks:
    marks: Marks = {}
    for result in results:
        for place in _places(result) if result.is_problem else ():
            marks[place] = max(marks.get(place, 0), SEVERITY[result.status])
    return marks


def regressions(before: Marks, after: Iterable[Result]) -> list[Result]:
    """Problems that are new, or worse, at any place."""
    return [
        result
        for result in after
        if result.is_problem
        and not is_skew(result)
        and any(SEVERITY[result.status] > before.get(place, 0) for place in _places(result))
    ]
