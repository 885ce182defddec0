"""Keeps other machines off plain HTTP while the panel serves HTTPS.

This machine may still use it: its commands, an SSH tunnel and a local proxy cross no network.
"""

import ipaddress
from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseRedirect

from cluster.results import Problem
from web.asgi_types import Message, Receive, Send, headers_of
from web.panel.gate import names, options
from web.panel.gate.refusals import plain_refusal
from web.panel.gate.request_filter import refuse_socket, send_response


class HttpsOnly:
    def __init__(self, application: Any) -> None:
        self._application = application
        self._allowed = [
            ipaddress.ip_network(text) for text in (*options.LOOPBACK, *settings.TRUSTED_PROXIES)
        ]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if (
            scope["scheme"] in ("https", "wss")
            or scope["path"] == "/healthz"
            or self._is_allowed(scope["client"][0])
        ):
            await self._application(scope, receive, send)
        elif scope["type"] == "websocket":
            await refuse_socket(receive, send)
        else:
            await send_response(send, _redirect_or_refuse(scope))

    def _is_allowed(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._allowed)


def _redirect_or_refuse(scope: Message) -> HttpResponse:
    """Send a browser to the same page under HTTPS. Tell anything else why it is refused."""
    headers = headers_of(scope)
    host = headers.get("host", "")
    problem = names.refusal_of(host)
    if problem:
        return plain_refusal(scope["path"], 400, problem)
    # A proxy that has taken the TLS off would send the browser round in a circle.
    proxied = "x-forwarded-for" in headers or "x-forwarded-proto" in headers
    path = scope["raw_path"].decode("latin-1")
    is_page = scope["method"] in ("GET", "HEAD") and path.startswith("/")
    has_key = "authorization" in headers or "x-api-key" in headers
    if is_page and not proxied and not has_key:
        query = scope["query_string"].decode("latin-1")
        return HttpResponseRedirect(f"https://{host}{path}" + (f"?{query}" if query else ""))
    fix = (
        f"Use https://{host}. If this came through your proxy, add it to PATCHBAY_TRUSTED_PROXIES."
    )
    problem = Problem("request.tls", "The panel takes only HTTPS from other machines.", fix)
    return plain_refusal(scope["path"], 400, problem)
