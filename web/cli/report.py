"""What a command found: one JSON object, whether it is printed as that or as text."""

from collections.abc import Iterable
from typing import Any

from cluster.results import Problem, Result, causes_first, results_of, verdict_of

Report = dict[str, Any]

EXIT_STATUS = {"pass": 0, "warn": 0, "fail": 1, "error": 2}


def of_results(results: Iterable[Result] = (), **more: Any) -> Report:
    ordered = causes_first(results)
    return {
        "verdict": verdict_of(ordered),
        "results": [result.to_json() for result in ordered],
        **more,
    }


def of_problem(problem: Problem, **more: Any) -> Report:
    return of_results(results_of(problem), **more) | {"verdict": "error"}


def of_job(job: dict[str, Any]) -> Report:
    return {"verdict": job["verdict"], "results": job["results"], "job": job["id"], **job["output"]}


def has_check(report: Report, *checks: str) -> bool:
    return any(
        result["check"] in checks and result["status"] == "fail" for result in report["results"]
    )
