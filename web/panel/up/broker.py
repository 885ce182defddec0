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
# A socket's path has at most 107 bytes on Linux and 103 on macOS.
# It also goes into URLs that two libraries parse.
USABLE_PATH = re.compile(r"[A-Za-z0-9_./-]{1,100}")
TMP_PREFIX = "/tmp/patchbay-redis-"
START_SECONDS = 10
EMBEDDED = "Embedded mode, as PATCHBAY_EMBEDDED asks: jobs run in the web server, without Redis."
NO_REDIS = (
    "Embedded mode: there is no Redis on PATH, so jobs run inside the web server. For a separate"
    " worker, install Redis (`sudo apt install redis-server` or `brew install redis`)."
)
DO_WITHOUT = "Or set PATCHBAY_EMBEDDED=1 to run without Redis."


def provide(lock: int, cleanup: ExitStack) -> tuple[str, str]:
    """Return Redis's URL, which is empty in embedded mode, and a line for the owner."""
    if os.environ.get("PATCHBAY_EMBEDDED", "").lower() not in ("", "0", "false", "no", "off"):
        return "", EMBEDDED
    url = os.environ.get("PATCHBAY_REDIS_URL")
    if url:
        _ping(url)
        return url, "Jobs run in a worker process, through the Redis at PATCHBAY_REDIS_URL."
    server = next(filter(None, map(shutil.which, SERVERS)), None)
    if not server:
        return "", NO_REDIS
    path = home.folder() / SOCKET
    if not USABLE_PATH.fullmatch(str(path)):
        path = Path(tempfile.mkdtemp(prefix=TMP_PREFIX), SOCKET)
        cleanup.callback(shutil.rmtree, path.parent, ignore_errors=True)
    cleanup.callback(path.unlink, missing_ok=True)
    log = home.folder() / "redis.log"
    log.write_text("")
    argv = [server, "--port", "0", "--unixsocket", str(path), "--unixsocketperm", "600"]
    argv += ["--save", "", "--dir", str(path.parent), "--logfile", str(log)]
    cleanup.callback(Child("Redis", argv, lock).stop)
    if not _wait_until_listening(path):
        raise Problem("up.redis", f"{server} did not start.", f"See {log}. {DO_WITHOUT}")
    return f"unix://{path}", f"Jobs run in a worker process, through a private {Path(server).name}."


def private_socket(url: str) -> str:
    """Return the socket's path if the URL is that of a Redis that `provide` started."""
    path = url.removeprefix("unix://")
    return path if path == str(home.folder() / SOCKET) or path.startswith(TMP_PREFIX) else ""


def remove_stale_socket(path: str) -> None:
    """Remove the socket that a killed panel left outside its data folder."""
    if path.startswith(TMP_PREFIX):
        with suppress(OSError):
            Path(path).unlink(missing_ok=True)
            Path(path).parent.rmdir()


def _wait_until_listening(path: Path) -> bool:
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
        summary = f"The Redis at PATCHBAY_REDIS_URL does not answer: {error}"
        raise Problem("up.redis", summary, fix) from None
