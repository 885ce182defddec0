"""Tells a node that is gone from one that is only busy, whose kernel still takes a connection."""

import errno
import selectors
import socket
import time
from contextlib import ExitStack

from cluster.models.nodes import Node
from tasks.remote.session import Session

TRY_EVERY_SECONDS = 0.1
WIRED_SECONDS = 0.4
OTHER_SECONDS = 1.5  # Wi-Fi and tunnels may hold packets back


def is_gone(session: Session, seconds: float) -> bool:
    """Return whether a connected node stays quiet, and answers none of several new connections.

    TCP would send a lost SYN again only after a second, so each try is a new connection.
    Behind a jump host there is no telling, and the answer is no.
    """
    peer = session.peer
    if not peer:
        return False
    family = socket.AF_INET6 if ":" in peer[0] else socket.AF_INET
    began = time.monotonic()
    with ExitStack() as stack, selectors.DefaultSelector() as tries:
        while (left := began + seconds - time.monotonic()) > 0:
            attempt = stack.enter_context(socket.socket(family))
            attempt.setblocking(False)
            error = attempt.connect_ex(peer)
            if error == errno.EINPROGRESS:
                tries.register(attempt, selectors.EVENT_WRITE, attempt)
            errors = [error]
            for ended, _ in tries.select(min(left, TRY_EVERY_SECONDS)):
                tries.unregister(ended.fileobj)
                errors.append(ended.data.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
            if {0, errno.ECONNREFUSED} & set(errors) or session.heard_at > began:
                return False
            if errors[1:]:  # such as no route, which comes at once
                time.sleep(TRY_EVERY_SECONDS)
    return True


def patience_for(node: Node, session: Session) -> float:
    """Return how long to try a node that has been silent while others answered in full."""
    is_ethernet = node.profile.get("management", "").startswith(("en", "eth"))
    is_direct = session.peer and session.peer[0] == node.profile.get("management_address")
    return WIRED_SECONDS if is_ethernet and is_direct else OTHER_SECONDS
