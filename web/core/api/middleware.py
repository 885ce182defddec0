"""Turns Django's own error pages under the API into the API's refusals."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from web.core.api.errors import bare_refusal
from web.core.middleware import API_PREFIX
from web.core.refusal import refusal

KEPT_HEADERS = ("Allow", "Retry-After", "WWW-Authenticate")


def one_error_shape(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def respond(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(f"/{API_PREFIX}"):
            return get_response(request)
        if "%00" in request.get_full_path():  # PostgreSQL cannot even be asked for such a name
            return refusal(
                400, Problem("api.request", "The address holds a NUL.", "Take the %00 out of it.")
            )
        response = get_response(request)
        if response.status_code < 400 or response.get("Content-Type", "").startswith(
            "application/json"
        ):
            return response
        shaped = bare_refusal(response.status_code)
        for name in filter(response.has_header, KEPT_HEADERS):
            shaped[name] = response[name]
        return shaped

    return respond
