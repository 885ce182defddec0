"""The whole panel as one ASGI application: pages, the API and sockets."""

import os

from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "web.settings")
pages = get_asgi_application()

from web.jobs.consumers import sockets  # noqa: E402 (models can be imported only now)
from web.panel.gate.request_filter import guarded  # noqa: E402

application = guarded(ProtocolTypeRouter({"http": pages, "websocket": sockets}))
