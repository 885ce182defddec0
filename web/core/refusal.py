"""Builds the JSON answer to a refused request, in the same form as a job that could not run."""

from django.http import JsonResponse

from cluster.results import Problem
from tasks.edits import Conflict


def refusal(status: int, problem: Problem) -> JsonResponse:
    results = [result.to_json() for result in problem.results]
    body: dict[str, object] = {"verdict": "error", "results": results}
    if isinstance(problem, Conflict):
        body |= {"current": problem.current, "version": problem.version}
    return JsonResponse(body, status=status)
