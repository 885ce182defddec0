"""Middleware for every page: static files and security headers."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from servestatic.middleware import ServeStaticMiddleware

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
