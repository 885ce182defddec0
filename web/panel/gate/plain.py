"""Keeps other machines off plain HTTP while the panel serves HTTPS.

This machine may still use it: its commands, an SSH tunnel and a local proxy cross no network in clear.
"""

import ipaddress
from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseRedirect

from cluster.results import Problem
from web.panel.gate import names, options
from web.panel.gate.refusals import turn_away
from web.panel.gate.request_filter import Message, Receive, Send, answer, headers_of, refuse_socket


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
            await answer(send, _elsewhere(scope))

    def _is_allowed(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self._allowed)


def _elsewhere(scope: Message) -> HttpResponse:
    """Send a browser to the same page under HTTPS. Tell anything else why it is refused."""
    headers = headers_of(scope)
    host = headers.get("host", "")
    problem = names.refusal_of(host)
    if problem:
        return turn_away(scope["path"], 400, problem)
    # A proxy that has taken the TLS off would send the browser round in a circle.
    proxied = "x-forwarded-for" in headers or "x-forwarded-proto" in headers
    path = scope["raw_path"].decode("latin-1")
    if (
        scope["method"] in ("GET", "HEAD")
        and path.startswith("/")
        and not (proxied or "authorization" in headers)
    ):
        query = scope["query_string"].decode("latin-1")
        return HttpResponseRedirect(f"https://{host}{path}" + (f"?{query}" if query else ""))
    fix = (
        f"Use https://{host}. If this came through your proxy, name that in"
        " PATCHBAY_TRUSTED_PROXIES."
    )
    return turn_away(
        scope["path"],
        400,
        Problem("request.tls", "The panel takes only HTTPS from other machines.", fix),
    )
