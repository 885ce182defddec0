"""What holds for every page: a name of our own, a login, and headers that confine the browser."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.http.request import split_domain_port
from django_htmx.http import HttpResponseClientRedirect
from servestatic.middleware import ServeStaticMiddleware

from web.panel.gate import names
from web.panel.gate.refusals import plain_refusal

API_PREFIX = "api/v1/"
CONTENT_POLICY = (
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-src 'none'; worker-src 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
CONFINEMENT = {
    "Content-Security-Policy": CONTENT_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Cache-Control": "no-store",
}

Respond = Callable[[HttpRequest], HttpResponse]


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
    """Request by request, so that the owner can still log in over plain HTTP when the proxy is down."""
    for cookie in response.cookies.values():
        cookie["secure"] = True
    if name != "localhost":  # HSTS holds for every port of a name
        response["Strict-Transport-Security"] = f"max-age={settings.HSTS_SECONDS}"


def static_files(get_response: Respond) -> Respond:
    """ServeStatic is asynchronous, so each page that passed through it would change threads four more times."""
    serve: Any = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))

    def respond(request: HttpRequest) -> HttpResponse:
        handle: Respond = (
            serve if request.path_info.startswith(settings.STATIC_URL) else get_response
        )
        return handle(request)

    return respond


class LoginRequired(LoginRequiredMiddleware):
    def process_view(
        self,
        request: HttpRequest,
        view_func: Callable[..., HttpResponseBase],
        view_args: tuple[Any, ...],
        view_kwargs: dict[Any, Any],
    ) -> HttpResponseBase | None:
        if request.path_info.startswith(
            f"/{API_PREFIX}"
        ):  # it asks for a token itself, and refuses in JSON
            return None
        refusal = super().process_view(request, view_func, view_args, view_kwargs)
        if (
            refusal and "HX-Request" in request.headers
        ):  # or the login form would land inside the page
            page = urlsplit(request.headers.get("HX-Current-URL", "/")).path
            return HttpResponseClientRedirect(redirect_to_login(page).url, status=401)
        return refusal


def page_headers(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        for name, value in CONFINEMENT.items():
            response.headers.setdefault(name, value)
        return response

    return respond
