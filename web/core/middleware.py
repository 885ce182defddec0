"""Middleware for every page: static files, the login, and security headers."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect
from servestatic.middleware import ServeStaticMiddleware

from web.core.api.guard import refuse_personal_key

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


def static_files(get_response: Respond) -> Respond:
    """Pass only static files to ServeStatic.

    It is asynchronous, so each page that went through it would change threads four more times.
    """
    serve: Any = async_to_sync(ServeStaticMiddleware(sync_to_async(get_response)))

    def respond(request: HttpRequest) -> HttpResponse:
        is_static = request.path_info.startswith(settings.STATIC_URL)
        handle: Respond = serve if is_static else get_response
        return handle(request)

    return respond


class LoginRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponseBase | None:
        if is_api(request):  # it asks for a token itself, and refuses in JSON
            return None
        refusal = super().process_view(request, *view)
        if refusal and is_htmx(request):  # or the login form would land inside the page
            page = urlsplit(request.headers.get("HX-Current-URL", "/")).path
            return HttpResponseClientRedirect(redirect_to_login(page).url, status=401)
        return refusal and (refuse_personal_key(request) or refusal)


def page_headers(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        for name, value in CONFINEMENT.items():
            response.headers.setdefault(name, value)
        return response

    return respond


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith(f"/{API_PREFIX}")


def is_htmx(request: HttpRequest) -> bool:
    """Return whether an open page sent the request, and will put the answer into itself."""
    return "HX-Request" in request.headers
