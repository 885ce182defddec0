"""Builds plain error responses that need no database, template or style sheet.

Under a refused host name, none of those could be fetched.
"""

from django.http import HttpResponse

from cluster.gateway.errors import Refusal, dialect_of
from cluster.gateway.routes import is_gateway
from cluster.results import Problem
from web.core.refusal import refusal


def plain_refusal(path: str, status: int, problem: Problem) -> HttpResponse:
    if path.startswith("/api/v1/"):
        response: HttpResponse = refusal(status, problem)
    elif is_gateway(path):
        error = Refusal(status, problem.result.check, problem.result.with_fix)
        body = error.as_body(dialect_of(path, has_anthropic_version=False))
        response = HttpResponse(body, status=status, content_type="application/json")
    else:
        words = f"{problem.result.with_fix}\n"
        response = HttpResponse(words, status=status, content_type="text/plain; charset=utf-8")
    response["X-Content-Type-Options"] = "nosniff"
    response["Cache-Control"] = "no-store"
    return response
