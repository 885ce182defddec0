"""Answers requests that fail. Django finds the 403 and 404 templates by itself."""

import sys

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults

from cluster.results import Problem
from web.core import failures
from web.core.middleware import is_api, is_htmx
from web.core.views import refuse
from web.panel.gate.refusals import plain_refusal


def server_error(request: HttpRequest) -> HttpResponse:
    return _explained(request, sys.exception()) or defaults.server_error(request)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Answer a bad request. Django also calls this when it cannot store a session."""
    return _explained(request, exception) or defaults.bad_request(request, exception)


def _explained(request: HttpRequest, error: BaseException | None) -> HttpResponse | None:
    """Answer without the database, which may be the cause. Return None for a bug."""
    explanation = failures.explained(error)
    if not explanation:
        return None
    status, problem = explanation
    if is_htmx(request) or is_api(request) or request.path_info.startswith("/metrics"):
        return plain_refusal(request.path_info, status, problem)
    html = render_to_string("core/unavailable.html", {"result": problem.result})
    return HttpResponse(html, status=status)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if not request.is_secure() and request.headers.get("Origin", "").startswith("https://"):
        summary = (
            "The form came from another site, or through a reverse proxy that the panel does not"
            " know of."
        )
        fix = (
            "If the proxy is yours, set PATCHBAY_PUBLIC_URL to the address in your browser and"
            " restart the panel."
        )
        return refuse(request, Problem("form.origin", summary, fix), 403)
    summary = "The form was out of date, or came from another site."
    return refuse(request, Problem("form.stale", summary, "Reload the page and try again."), 403)
