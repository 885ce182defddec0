"""The listening socket and uvicorn."""

import asyncio
import errno
import gc
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from cluster.results import Problem
from tasks import bell

LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
MAX_SOCKET_MESSAGE = 64 * 1024


def listen(address: str, port: int) -> socket.socket:
    """Done first, so that a taken port is reported before anything starts, and early clients wait their turn."""
    try:
        found = socket.getaddrinfo(address.strip("[]"), port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)  # asyncio sets TCP_NODELAY only where the protocol is named
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(place)
        listener.listen(1024)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            summary = f"Port {port} is in use on {address}."
            raise Problem("up.port", summary, "Stop what uses it, or choose another with --port.") from None
        summary = f"Cannot listen on {address} port {port}: {getattr(error, 'strerror', error)}."
        raise Problem(
            "up.bind", summary, "Give --bind an address of this machine, and --port one above 1023."
        ) from None
    return listener


def urls_of(listener: socket.socket) -> tuple[str, str]:
    """The panel's address for programs on this machine, and for people."""
    host, port = listener.getsockname()[:2]
    names = (LOOPBACK_FOR[host], socket.gethostname()) if host in LOOPBACK_FOR else (host, host)
    local, shared = (f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}" for name in names)
    return local, shared


class Server(uvicorn.Server):
    def __init__(self) -> None:
        from web.asgi import application

        self._loop = asyncio.new_event_loop()
        bell.use_loop(self._loop)
        config = uvicorn.Config(
            application,
            lifespan="off",
            log_config=None,
            access_log=False,  # paths hold the secrets of invitations
            server_header=False,
            proxy_headers=False,  # the application knows which proxies to believe
            ws_per_message_deflate=False,
            ws_max_size=MAX_SOCKET_MESSAGE,
        )
        super().__init__(config)

    def serve_forever(self, listener: socket.socket) -> None:
        gc.freeze()  # or each full collection walks all that was imported, and holds every page up meanwhile
        self._loop.run_until_complete(self.serve([listener]))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to `up`: uvicorn would wait for open pages and long polls, which may never end."""
        yield
