"""Checks every API request before it reaches a route: its login, its size and its JSON."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja.parser import Parser
from ninja.utils import check_csrf

from cluster import access
from cluster.results import Problem
from tasks.team.people import tokens
from web.core.api.errors import SEE_DOCS
from web.core.refusal import refusal

MAX_BODY_BYTES = 1024 * 1024
MAX_DEPTH = 16
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")

View = Callable[..., HttpResponse]


class GuardedAPI(NinjaAPI):
    """Guards whole URLs. Ninja's `auth` leaves open the schema, wrong methods, unknown routes."""

    @property
    def urls(self) -> tuple[list[Any], str, str]:
        patterns, app, namespace = super().urls
        routes = [
            route
            for route in patterns
            if isinstance(route, URLPattern) and route.name != "api-root"
        ]
        for route in routes:
            if route.name in ("openapi-json", "openapi-view"):  # Ninja's own views take any method
                route.callback = require_safe(route.callback)
        routes += [path("", _no_route, name="api-root"), re_path("", _no_route)]
        guarded = [
            URLPattern(r.pattern, _guarded(r.callback), r.default_args, r.name) for r in routes
        ]
        return guarded, app, namespace


def _guarded(view: View) -> View:
    @csrf_exempt  # only a session needs the check, and it comes after the login's
    @never_cache
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        response = _refuse(request) or view(request, **arguments)
        if response.status_code == 405:
            allowed = response["Allow"]
            summary = f"This route takes {allowed}, not {request.method}."
            response = refusal(405, Problem("api.method", summary, SEE_DOCS))
            response["Allow"] = allowed
        return response

    return guarded


def bearer_of(authorization: str) -> access.Person | None:
    """Return whose token an Authorization header holds, or None if it holds no bearer token."""
    secret = _secret_in(authorization)
    if secret is None:
        return None
    return tokens.holder_of(secret) or AnonymousUser()


def _secret_in(authorization: str) -> str | None:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def refuse_personal_key(request: HttpRequest) -> HttpResponse | None:
    """Return a refusal if the request holds a key that is only for the gateway."""
    secret = _secret_in(request.headers.get("Authorization", ""))
    if not secret or not tokens.is_personal_key(secret):
        return None
    summary = "This is a personal key, which reaches only the models under /v1."
    fix = "Use the address on the Connect page. For anything else, make an API token under Account."
    return refusal(403, Problem("access.scope", summary, fix))


def refuse_anonymous(request: HttpRequest) -> HttpResponse | None:
    """Return a refusal unless the caller is logged in. A bearer token decides `request.user`."""
    bearer = bearer_of(request.headers.get("Authorization", ""))
    request.user = bearer or request.user
    if request.user.is_authenticated:
        return None
    response = refuse_personal_key(request)
    if response:
        return response
    summary = "This needs a login."
    if bearer:
        summary = "The panel does not know this token: it may have expired or been revoked."
    fix = (
        "Make a token under Account, or use the one in the file `token` in the panel's data folder."
    )
    response = refusal(401, Problem("api.login", summary, fix))
    response["WWW-Authenticate"] = "Bearer"
    return response


def _refuse(request: HttpRequest) -> HttpResponse | None:
    response = refuse_anonymous(request)
    if response:
        return response
    if _is_too_large(request):
        summary = f"A request may hold at most {MAX_BODY_BYTES:,} bytes."
        return refusal(413, Problem("api.size", summary, "Send less."))
    if not access.token_of(request.user) and check_csrf(request):
        summary = "A change made with a session needs its CSRF token."
        cookie = settings.CSRF_COOKIE_NAME
        fix = f"Send the value of the {cookie} cookie as X-CSRFToken, or use a bearer token."
        return refusal(403, Problem("api.csrf", summary, fix))
    return None


def _is_too_large(request: HttpRequest) -> bool:
    try:
        return len(request.body) > MAX_BODY_BYTES
    except RequestDataTooBig:
        return True


def _no_route(request: HttpRequest) -> HttpResponse:
    return refusal(
        404, Problem("api.route", "The API has no such route.", "See /api/v1/openapi.json.")
    )


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        try:
            body = json.loads(request.body)
        except RecursionError:
            raise _too_deep() from None
        except ValueError as error:
            summary = f"The request is not JSON: {error}."
            raise Problem("api.json", summary, "Correct it there.") from None
        if not isinstance(body, dict):
            summary = "The request is not a JSON object."
            raise Problem("api.json", summary, "Send its fields inside { and }.")
        _check(body, 1)
        return body


def _check(value: object, depth: int) -> None:
    """Raise for what Python reads as JSON but a database cannot store."""
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)
    elif isinstance(value, str) and _NOT_TEXT.search(value):
        summary = "The request holds a NUL or bytes that are not text."
        raise Problem("api.json", summary, "Send UTF-8 text.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise Problem("api.json", f"{value} is not a JSON number.", "Send a finite one.")


def _too_deep() -> Problem:
    return Problem("api.json", f"The request is nested more than {MAX_DEPTH} deep.", SEE_DOCS)
