"""ASGI middleware that refuses too frequent or too large requests, and other sites' WebSockets.

Django's middleware cannot: Django reads the whole body first, and has none for WebSockets.
"""

from typing import Any

from django.conf import settings
from django.http import HttpResponse, parse_cookie
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from cluster.results import Problem
from web.asgi_types import Message, Receive, Send, headers_of
from web.panel.gate import names, rate
from web.panel.gate.refusals import plain_refusal

MAX_UPLOAD_BYTES = 20 * 2**20
MAX_BODY_BYTES = 4 * 2**20  # for everything but uploads
SOCKET_REFUSED = 4403


class _TooLarge(Exception):
    pass


def guarded(application: Any) -> Any:
    filtered: Any = RequestFilterMiddleware(application)
    return ProxyHeadersMiddleware(filtered, settings.TRUSTED_PROXIES)


class RequestFilterMiddleware:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._limiter = rate.Limiter(settings.RATE_LIMIT)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        session = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")
        address = (scope.get("client") or [""])[0]
        scheme, _, token = headers.get("authorization", "").partition(" ")
        by_token = scheme.lower() == "bearer"
        within_rate = self._limiter.admits(address, token if by_token else session)
        host = headers.get("host", "")
        if f"https://{host.lower()}" == settings.PUBLIC_URL:
            scope = scope | {"scheme": "wss" if scope["type"] == "websocket" else "https"}
        if scope["type"] == "websocket":
            own = names.is_own_origin(headers.get("origin", ""), host, scope.get("scheme") == "wss")
            no_browser = by_token and "origin" not in headers
            if within_rate and (own or no_browser) and not names.refusal_of(host):
                await self._application(scope, receive, send)
            else:
                await refuse_socket(receive, send)
        elif within_rate:
            await self._serve(scope, headers, receive, send)
        else:
            summary = f"Too many requests: the limit is {self._limiter.rate} a second."
            fix = "Wait a moment. PATCHBAY_RATE_LIMIT sets the limit."
            response = plain_refusal(scope["path"], 429, Problem("request.rate", summary, fix))
            response["Retry-After"] = "1"
            await send_response(send, response)

    async def _serve(
        self, scope: Message, headers: dict[str, str], receive: Receive, send: Send
    ) -> None:
        is_upload = headers.get("content-type", "").lower().startswith("multipart/")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:  # it was sent in chunks, with no length
                raise _TooLarge
            return message

        try:
            length = headers.get("content-length", "")
            if length.isdecimal() and float(length) > limit:
                raise _TooLarge
            await self._application(scope, counted, send)
        except _TooLarge:
            what = "An upload" if is_upload else "A request"
            summary = f"{what} may hold at most {limit // 2**20} MB."
            problem = Problem("request.size", summary, "Send only the part that matters.")
            await send_response(send, plain_refusal(scope["path"], 413, problem))


async def refuse_socket(receive: Receive, send: Send) -> None:
    await receive()
    await send({"type": "websocket.close", "code": SOCKET_REFUSED})


async def send_response(send: Send, response: HttpResponse) -> None:
    response["Content-Length"] = len(response.content)
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content})
