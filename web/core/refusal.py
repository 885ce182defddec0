"""A refusal as JSON. It has the shape of a job that could not run: a verdict of `error`, and results that say why."""

from django.http import JsonResponse

from cluster.results import Problem, results_of
from tasks.edits import Conflict


def refusal(status: int, problem: Problem) -> JsonResponse:
    results = [result.to_json() for result in results_of(problem)]
    more = (
        {"current": problem.current, "version": problem.version}
        if isinstance(problem, Conflict)
        else {}
    )
    return JsonResponse({"verdict": "error", "results": results, **more}, status=status)
