"""Turns whatever a route raises into a refusal."""

import logging
from collections.abc import Sequence
from http import HTTPStatus

from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, JsonResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from cluster import field_errors
from cluster.results import Problem
from web.core import failures
from web.core.refusal import refusal

logger = logging.getLogger(__name__)

MAX_FAULTS = 10
SEE_DOCS = "See /api/v1/docs."


class Missing(Problem):
    """What a route names does not exist, or the caller may not see it."""

    http_status = 404


DJANGO_STATUSES = {Http404: 404, PermissionDenied: 403, SuspiciousOperation: 400, BadRequest: 400}


def bare_refusal(status: int) -> JsonResponse:
    """Return a refusal of which only the status is known."""
    if status == 500:
        fix = "Please report it, with the panel's own output."
        return refusal(500, Problem("api.bug", "Patchbay met an error of its own.", fix))
    if status == 404:
        summary = "There is no such thing, or you have no role in its cluster."
        fix = "Check the address, or ask an admin for a role."
        return refusal(404, Problem("api.missing", summary, fix))
    return refusal(status, _bad_request(f"The request was refused: {HTTPStatus(status).phrase}."))


def _bad_request(summary: str) -> Problem:
    return Problem("api.request", summary, SEE_DOCS)


def install_handlers(api: NinjaAPI) -> None:
    for kind in (Http404, HttpError, ValidationError, Exception):
        api.exception_handler(kind)(_answer)


def _field_of(path: Sequence[str | int]) -> Sequence[str | int]:
    """Return a field's path without Ninja's opening part, such as `body`."""
    return path[max(index for index, part in enumerate(path) if isinstance(part, str)) :]


def _answer(request: HttpRequest, error: Exception) -> JsonResponse:
    if isinstance(error, Problem):
        return refusal(error.http_status, error)
    if isinstance(error, ValidationError):
        faults = (fault | {"loc": _field_of(fault["loc"])} for fault in error.errors[:MAX_FAULTS])
        return refusal(400, _bad_request(field_errors.describe(faults)))
    if isinstance(error, HttpError):
        cause = error.__cause__  # Ninja wraps what the parser raises
        problem = cause if isinstance(cause, Problem) else _bad_request(str(error))
        return refusal(error.status_code, problem)
    for kind, status in DJANGO_STATUSES.items():
        if isinstance(error, kind):
            return bare_refusal(status)
    explanation = failures.explained(error)
    if explanation:
        return refusal(*explanation)
    logger.error("%s %s broke", request.method, request.path, exc_info=error)
    return bare_refusal(500)
