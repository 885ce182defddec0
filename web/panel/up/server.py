"""Opens the panel's port, and serves HTTP and HTTPS on it with uvicorn."""

import asyncio
import errno
import gc
import logging
import os
import resource
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import uvicorn

from cluster import pubsub
from cluster.results import Problem
from web.panel.gate import options
from web.panel.up import tls

logger = logging.getLogger(__name__)

LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
MAX_SOCKET_MESSAGE = 64 * 1024
TLS_HANDSHAKE = b"\x16"  # the first byte that a TLS client sends
FIRST_BYTE_SECONDS = 60
# Longer than clients keep a connection, or one could send a request just as it is closed.
KEEP_ALIVE_SECONDS = 100
MAX_OPEN_FILES = 10_240  # the most that macOS allows


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    context: ssl.SSLContext | None = None
    fingerprint: str = ""  # of its certificate
    name: str = ""  # for which the owner's certificate was issued
    notes: list[str] = field(default_factory=list)  # for whoever starts the panel


def listen(address: str, port: int) -> Listener:
    """Open the port, with TLS unless only this machine can reach it or the owner has opted out.

    This comes first, so that a port in use is reported before anything starts, and early clients
    wait their turn.
    """
    files = options.tls_files()
    bound = _bind(address, port)
    if not files and options.is_loopback(options.published_address() or bound.getsockname()[0]):
        return Listener(bound)
    if options.plain_http():
        note = "It serves plain HTTP, as asked: passwords cross the network in clear."
        return Listener(bound, notes=[note])
    secure = tls.from_files(*files) if files else tls.self_signed()
    if not options.public_url().startswith("https"):
        # HSTS would also cover the models on this machine's other ports,
        # and keep a browser from accepting a renewed certificate.
        os.environ.setdefault("PATCHBAY_HSTS_SECONDS", "0")
    os.environ["PATCHBAY_ALLOWED_HOSTS"] = ",".join([*options.host_names(), *secure.names])
    name = next((name for name in secure.names if "*" not in name), "")
    return Listener(bound, secure.context, secure.fingerprint, name, secure.notes)


def _bind(address: str, port: int) -> socket.socket:
    try:
        candidates = socket.getaddrinfo(
            address.strip("[]"), port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )
        ipv4_first = sorted(candidates, key=lambda entry: entry[0] != socket.AF_INET)
        family, kind, protocol, _, place = ipv4_first[0]
        # asyncio sets TCP_NODELAY only where the protocol is named.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(place)
        listener.listen(1024)
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            fix = "Stop what uses it, or choose another with --port."
            raise Problem("up.port", f"Port {port} is in use on {address}.", fix) from None
        summary = f"Cannot listen on {address} port {port}: {getattr(error, 'strerror', error)}."
        fix = "Give --bind an address of this machine, and --port one above 1023."
        raise Problem("up.bind", summary, fix) from None
    return listener


def urls_of(listener: Listener) -> tuple[str, str]:
    """Return the panel's address for programs on this machine, and for people."""
    host, port = listener.socket.getsockname()[:2]
    local = LOOPBACK_FOR.get(host, host)
    shared = listener.name or (socket.gethostname() if host in LOOPBACK_FOR else host)

    def url(name: str, secure: bool) -> str:
        if ":" in name:
            name = f"[{name}]"
        return f"{'https' if secure else 'http'}://{name}:{port}"

    secure = listener.context is not None
    return url(local, secure and not options.is_loopback(local)), url(shared, secure)


def _allow_open_files() -> None:
    """Raise the usual limit of 1,024. Each request at the gateway needs two or three."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if most == resource.RLIM_INFINITY else min(most, MAX_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))


class Server(uvicorn.Server):
    def __init__(self) -> None:
        from web.gateway.proxy.application import gateway
        from web.panel.asgi import application

        self._openings: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        pubsub.use_loop(self._loop)
        gateway.start(self._loop)
        self.gateway = gateway
        config = uvicorn.Config(
            application,
            lifespan="off",
            log_config=None,
            access_log=False,  # paths hold the secrets of invitations
            server_header=False,
            proxy_headers=False,  # the application knows which proxies to believe
            # httptools, if it is installed, loses the body of a request that offers HTTP/2.
            http="h11",
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            ws_per_message_deflate=False,
            ws_max_size=MAX_SOCKET_MESSAGE,
        )
        super().__init__(config)

    def serve_forever(self, listener: Listener) -> None:
        # Otherwise each full collection would walk all that was imported, and stall every page.
        gc.freeze()
        _allow_open_files()
        serving = self._serve_both(listener) if listener.context else self.serve([listener.socket])
        self._loop.run_until_complete(serving)

    async def _serve_both(self, listener: Listener) -> None:
        """Serve HTTPS and HTTP on one port, which uvicorn cannot. `HttpsOnly` limits HTTP."""
        from web.panel.gate.https_only import HttpsOnly

        self.config.app = HttpsOnly(self.config.app)
        await asyncio.gather(self.serve([]), self._accept(listener))

    async def _accept(self, listener: Listener) -> None:
        listener.socket.setblocking(False)
        while not self.started:
            await asyncio.sleep(0.01)
        while True:
            try:
                connection, _ = await self._loop.sock_accept(listener.socket)
            except OSError as error:  # such as too many open files
                logger.warning("could not accept a connection: %s", error)
                await asyncio.sleep(1)
                continue
            opening = asyncio.create_task(self._open(connection, listener.context))
            self._openings.add(opening)  # asyncio keeps only a weak reference
            opening.add_done_callback(self._openings.discard)

    async def _open(self, connection: socket.socket, context: ssl.SSLContext | None) -> None:
        readable = asyncio.Event()
        self._loop.add_reader(connection, readable.set)
        with suppress(TimeoutError):
            await asyncio.wait_for(readable.wait(), FIRST_BYTE_SECONDS)
        self._loop.remove_reader(connection)
        try:
            secure = connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE
            await self._loop.connect_accepted_socket(
                self._protocol, connection, ssl=context if secure else None
            )
        except OSError:  # it sent nothing, or does not trust the certificate
            connection.close()

    def _protocol(self) -> asyncio.Protocol:
        arguments = {
            "config": self.config,
            "server_state": self.server_state,
            "app_state": self.lifespan.state,
        }
        return self.config.http_protocol_class(**arguments)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals alone: uvicorn would wait for open pages and long polls to end."""
        yield
