"""Looks for a node that no longer answers at its address, as after a new DHCP lease."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address

from cluster.results import Problem
from tasks.remote import identify, lan, login, openssh
from tasks.remote.agent_client import AgentClient
from tasks.remote.target import Place, Target, Unreachable

MIN_PAUSE, MAX_PAUSE = 5, 600  # seconds


class _Backoff:
    """Spaces out searches, so that a node that is off costs little.

    Each pause is a quarter of the time since the first search.
    """

    def __init__(self) -> None:
        self._began: float | None = None
        self._due = 0.0

    def end_pause(self) -> None:
        self._due = 0.0

    def take_turn(self) -> bool:
        now = time.monotonic()
        if now < self._due:
            return False
        self._began = self._began or now
        self._due = now + min(max((now - self._began) / 4, MIN_PAUSE), MAX_PAUSE)
        return True


class Search:
    """The searches during one absence of a node."""

    def __init__(self) -> None:
        self._among_nodes = _Backoff()
        self._on_lan = _Backoff()

    def end_pause(self) -> None:
        self._among_nodes.end_pause()
        self._on_lan.end_pause()

    def try_after(
        self, problem: Problem, target: Target, peers: list[AgentClient]
    ) -> identify.Identified | None:
        """Return a connection to the same unit at another address, if one is found.

        It must have the pinned key and the same hardware.
        """
        taken = problem.result.check in login.REFUSALS
        former = _literal(target.address)
        if former and target.hardware.macs and (taken or isinstance(problem, Unreachable)):
            with suppress(Problem):  # the peer that was asked has gone too
                for place in self._places(target, former, taken, peers):
                    connection = _try(
                        replace(target, address=place.address, port=place.port, password="")
                    )
                    if connection:
                        return connection
        return None

    def _places(
        self, target: Target, former: IPv4Address, taken: bool, peers: list[AgentClient]
    ) -> Iterator[Place]:
        # Another machine has its address, so it may have that one's.
        if taken and self._among_nodes.take_turn():
            yield from (other.place for other in target.others if _literal(other.place.address))
        network = target.hardware.lan
        if not (network and former in network and self._on_lan.take_turn()):
            return
        # Behind a proxy, a LAN of this machine with the same subnet is another network.
        proxied = openssh.settings_for(target.address, target.port, target.user).proxy_command
        own = "" if proxied else lan.own_address(network, target.address)
        if own and lan.is_this_machine(target.hardware):
            yield Place(own, target.port)
            return
        if own or peers:
            observer = lan.Here() if own else lan.Peer(peers[0])
            for address in lan.addresses_of(target.hardware, former, observer):
                yield Place(address, target.port)


def _literal(address: str) -> IPv4Address | None:
    """Return the address if it is written as one. A host name is never searched for."""
    with suppress(ValueError):
        return IPv4Address(address)
    return None


def _try(target: Target) -> identify.Identified | None:
    """Connect if the unit answers there on its usual LAN port.

    A 200G port may have a lease on that LAN too, until the next apply.
    """
    with suppress(Problem):
        connection = identify.connect(target)
        if connection.hardware.lan_port == target.hardware.lan_port:
            return connection
        connection.agent.transport.close()
    return None
