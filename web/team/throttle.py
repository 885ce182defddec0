"""The callbacks of django-axes, which makes people wait after several wrong passwords."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from tasks.team.people import logins
from web.core.middleware import is_htmx


class Throttled(Problem):
    http_status = 429

    def __init__(self) -> None:
        minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
        summary = "There have been too many wrong passwords for this name from your address."
        fix = f"Try again in {minutes} minutes. A password reset by an admin ends the wait at once."
        super().__init__("account.throttled", summary, fix)


def counted_as(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """Return whose failure it was, as a hash: people type passwords into the wrong box."""
    name = (credentials or {}).get("username") or request.POST.get("username", "")
    return logins.throttle_key(str(name))


def answer(
    request: HttpRequest, response: HttpResponse, credentials: object = None
) -> HttpResponse:
    """Mark the view's own refusal as throttled. An open page shows it only with its old status."""
    if not is_htmx(request):
        response.status_code = Throttled.http_status
    response["Retry-After"] = int(settings.AXES_COOLOFF_TIME.total_seconds())
    return response


def is_locked(request: HttpRequest) -> bool:
    return bool(getattr(request, "axes_locked_out", False))
