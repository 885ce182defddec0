"""The whole panel as one ASGI application: the gateway, pages, the API and sockets."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "web.settings")
pages = get_asgi_application()

# ruff: noqa: E402 (models can be imported only now)
from cluster.gateway.routes import is_gateway
from web.asgi_types import Message, Receive, Send
from web.gateway.proxy.application import gateway
from web.jobs.consumers import sockets
from web.panel.gate.request_filter import guarded

panel = guarded(ProtocolTypeRouter({"http": pages, "websocket": sockets}))


async def application(scope: Message, receive: Receive, send: Send) -> None:
    """Send `/v1` to the gateway, which has its own limits and takes no cookie."""
    is_for_gateway = scope["type"] == "http" and is_gateway(scope["path"])
    await (gateway if is_for_gateway else panel)(scope, receive, send)
