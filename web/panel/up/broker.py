"""Finds or starts the Redis that carries jobs to the worker."""

import os
import re
import shutil
import socket
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from cluster import home
from cluster.results import Problem
from web.panel.up.children import Child

SERVERS = ("redis-server", "valkey-server")
SOCKET = "redis.sock"
# A socket's path has at most 107 bytes on Linux and 103 on macOS, and goes into URLs that two libraries parse.
USABLE_PATH = re.compile(r"[A-Za-z0-9_./-]{1,100}")
SPARE_PREFIX = "/tmp/patchbay-redis-"
START_SECONDS = 10
GET_REDIS = (
    "For a separate worker, install Redis (`sudo apt install redis-server` or `brew install"
    " redis`)."
)
DO_WITHOUT = "Or set PATCHBAY_EMBEDDED=1 to run without Redis."


def provide(lock: int, cleanup: ExitStack) -> tuple[str, str]:
    """Returns Redis's URL, empty for embedded mode, and a line for the owner."""
    if os.environ.get("PATCHBAY_EMBEDDED", "").lower() not in ("", "0", "false", "no", "off"):
        return (
            "",
            (
                "Embedded mode, as PATCHBAY_EMBEDDED asks: jobs run inside the web server, without"
                " Redis."
            ),
        )
    url = os.environ.get("PATCHBAY_REDIS_URL")
    if url:
        _ping(url)
        return url, "Jobs run in a worker process, through the Redis at PATCHBAY_REDIS_URL."
    server = next(filter(None, map(shutil.which, SERVERS)), None)
    if not server:
        return (
            "",
            (
                "Embedded mode: there is no Redis on PATH, so jobs run inside the web server."
                f" {GET_REDIS}"
            ),
        )
    path = home.folder() / SOCKET
    if not USABLE_PATH.fullmatch(str(path)):
        path = Path(tempfile.mkdtemp(prefix=SPARE_PREFIX), SOCKET)
        cleanup.callback(shutil.rmtree, path.parent, ignore_errors=True)
    cleanup.callback(path.unlink, missing_ok=True)
    log = home.folder() / "redis.log"
    log.write_text("")
    options = {
        "port": 0,
        "unixsocket": path,
        "unixsocketperm": 600,
        "save": "",
        "dir": path.parent,
        "logfile": log,
    }
    argv = [
        server,
        *(word for name, value in options.items() for word in (f"--{name}", str(value))),
    ]
    cleanup.callback(Child("Redis", argv, lock).stop)
    if not _listens(path):
        raise Problem("up.redis", f"{server} did not start.", f"See {log}. {DO_WITHOUT}")
    return f"unix://{path}", f"Jobs run in a worker process, through a private {Path(server).name}."


def private_socket(url: str) -> str:
    """The socket's path, if the URL is that of a Redis that `provide` started."""
    path = url.removeprefix("unix://")
    return path if path == str(home.folder() / SOCKET) or path.startswith(SPARE_PREFIX) else ""


def sweep(path: str) -> None:
    """Removes the socket that a killed panel left outside its home."""
    if path.startswith(SPARE_PREFIX):
        with suppress(OSError):
            Path(path).unlink(missing_ok=True)
            Path(path).parent.rmdir()


def _listens(path: Path) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                return True
        time.sleep(0.01)
    return False


def _ping(url: str) -> None:
    from redis import Redis, RedisError

    fix = f"Start it, or correct the URL, such as redis://127.0.0.1:6379/0. {DO_WITHOUT}"
    try:
        with Redis.from_url(url, socket_connect_timeout=5, socket_timeout=5) as client:
            client.ping()
    except (ValueError, TypeError):  # the message might quote a password
        raise Problem("up.redis", "PATCHBAY_REDIS_URL is not the URL of a Redis.", fix) from None
    except RedisError as error:
        raise Problem(
            "up.redis", f"The Redis at PATCHBAY_REDIS_URL does not answer: {error}", fix
        ) from None
