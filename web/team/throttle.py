"""What django-axes asks of us: whose failure it was, and what to say to someone who must wait."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from cluster.results import Problem


class Throttled(Problem):
    http_status = 429

    def __init__(self) -> None:
        minutes = int(settings.AXES_COOLOFF_TIME.total_seconds() // 60)
        summary = "There have been too many wrong passwords for this name from your address."
        fix = f"Try again in {minutes} minutes. A password reset by an admin ends the wait at once."
        super().__init__("account.throttled", summary, fix)


def counted_as(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """Never the text itself, since people type their password into the wrong box."""
    name = (credentials or {}).get("username") or request.POST.get("username", "")
    return _key(str(name))


def answer(
    request: HttpRequest, response: HttpResponse, credentials: object = None
) -> HttpResponse:
    """The view has said why already. An open page shows a refusal in its form only if the status is kept."""
    if "HX-Request" not in request.headers:
        response.status_code = Throttled.http_status
    response["Retry-After"] = int(settings.AXES_COOLOFF_TIME.total_seconds())
    return response


def is_locked(request: HttpRequest) -> bool:
    return bool(getattr(request, "axes_locked_out", False))


def unlock(user: User) -> None:
    from axes.utils import reset

    reset(username=_key(user.username))


def _key(name: str) -> str:
    return salted_hmac(
        "login", name.strip().lower().encode(errors="replace"), algorithm="sha256"
    ).hexdigest()[:32]
