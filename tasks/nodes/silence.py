"""Tells a node that is gone from one that is only busy, whose kernel still takes a connection."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from cluster.models.nodes import Node
from tasks.remote import login
from tasks.remote.session import Session

T = TypeVar("T")

TRY_EVERY_SECONDS = 0.1
WIRED_SECONDS = 0.4
OTHER_SECONDS = 1.5  # Wi-Fi and tunnels may hold packets back


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start the work in a thread that nobody waits for."""
    future: Future[T] = Future()

    def do() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=do, daemon=True).start()
    return future


def try_port(session: Session) -> Future[None]:
    return in_background(lambda: login.open_socket(session.target).close())


def is_gone(node: Node, session: Session) -> bool:
    """Return whether a connected node stays quiet, and answers none of several new connections.

    TCP would send a lost SYN again only after a second, so each try is a new connection.
    """
    began = time.monotonic()
    seconds = WIRED_SECONDS if _is_wired(node, session) else OTHER_SECONDS
    tries = []
    while time.monotonic() - began < seconds:
        tries.append(try_port(session))
        if wait(tries, TRY_EVERY_SECONDS, FIRST_COMPLETED).done or session.heard_at > began:
            return False
    return True


def _is_wired(node: Node, session: Session) -> bool:
    """Return whether the connection goes straight to the node's wired management port."""
    is_ethernet = node.profile.get("management", "").startswith(("en", "eth"))
    return bool(is_ethernet and node.profile.get("management_address") == session.peer_address)
