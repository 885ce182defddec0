"""Turns Django's own error pages under the API into the API's refusals."""

from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from web.core.api.errors import bare_refusal
from web.core.middleware import Respond, is_api
from web.core.refusal import refusal

KEPT_HEADERS = ("Allow", "Retry-After", "WWW-Authenticate")


def one_error_shape(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        if not is_api(request):
            return get_response(request)
        if "%00" in request.get_full_path():  # PostgreSQL cannot even be asked for such a name
            problem = Problem("api.request", "The address holds a NUL.", "Take the %00 out of it.")
            return refusal(400, problem)
        response = get_response(request)
        is_json = response.get("Content-Type", "").startswith("application/json")
        if response.status_code < 400 or is_json:
            return response
        shaped = bare_refusal(response.status_code)
        for name in filter(response.has_header, KEPT_HEADERS):
            shaped[name] = response[name]
        return shaped

    return respond
