"""Builds a command's report: the object that --json prints."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from cluster.results import Problem, Result, causes_first, verdict_of

Report = dict[str, Any]
Row = dict[str, Any]

EXIT_STATUS = {"pass": 0, "warn": 0, "fail": 1, "error": 2}


class Output(NamedTuple):
    """A report, with the text to print without --json.

    A bare report is printed as its `document` if it has one, or else by `text.render`.
    """

    report: Report
    text: str


def note(check: str, summary: str, fix: str = "") -> Result:
    return Result(check, "info", (), summary, fix)


def of_results(results: Iterable[Result] = (), **more: Any) -> Report:
    ordered = causes_first(results)
    return {
        "verdict": verdict_of(ordered),
        "results": [result.to_json() for result in ordered],
        **more,
    }


def of_notes(check: str, summaries: Iterable[str], **more: Any) -> Report:
    return of_results((note(check, summary) for summary in summaries), **more)


def of_problem(problem: Problem, **more: Any) -> Report:
    return of_results(problem.results, **more) | {"verdict": "error"}


def has_failed(report: Report) -> bool:
    return report["verdict"] in ("fail", "error")
