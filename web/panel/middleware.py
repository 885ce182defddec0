"""Refuses a request for a host name that is not the panel's, and keeps HTTPS browsers on HTTPS."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

from web.core.middleware import Respond
from web.panel.gate import names
from web.panel.gate.refusals import plain_refusal


def own_name_only(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        host = request.META.get("HTTP_HOST") or request.META["SERVER_NAME"]
        problem = names.refusal_of(host)
        if problem:
            return plain_refusal(request.path_info, 400, problem)
        response = get_response(request)
        if request.is_secure():
            _insist_on_tls(response, split_domain_port(host)[0])
        return response

    return respond


def _insist_on_tls(response: HttpResponse, name: str) -> None:
    """Mark this answer's cookies as secure, and send HSTS.

    It is done for each request, so that the owner can log in over plain HTTP if the proxy is down.
    """
    for cookie in response.cookies.values():
        cookie["secure"] = True
    if name != "localhost":  # HSTS holds for every port of a name
        response["Strict-Transport-Security"] = f"max-age={settings.HSTS_SECONDS}"
