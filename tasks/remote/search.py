"""Looks for a node that no longer answers at its address, as after a new DHCP lease."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address

from cluster.results import Problem
from tasks.remote import identify, lan, login, openssh
from tasks.remote.script import Script
from tasks.remote.target import Place, Target, Unreachable

MIN_PAUSE, MAX_PAUSE = 5, 600  # seconds


class _Pace:
    """Pauses between tries for a quarter of the time since the first, so that a node that is off costs little."""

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
        self._among_members, self._on_lan = _Pace(), _Pace()

    def end_pause(self) -> None:
        self._among_members.end_pause()
        self._on_lan.end_pause()

    def try_after(
        self, problem: Problem, target: Target, peers: list[Script]
    ) -> identify.Identified | None:
        """Return a connection to the same unit at another address. It needs the pinned key and the same hardware."""
        taken, former = problem.result.check in login.REFUSALS, _literal(target.address)
        if former and target.hardware.macs and (taken or isinstance(problem, Unreachable)):
            with suppress(Problem):  # the peer that was asked has gone too
                for place in self._places(target, former, taken, peers):
                    found = _try(
                        replace(target, address=place.address, port=place.port, password="")
                    )
                    if found:
                        return found
        return None

    def _places(
        self, target: Target, former: IPv4Address, taken: bool, peers: list[Script]
    ) -> Iterator[Place]:
        if (
            taken and self._among_members.take_turn()
        ):  # another machine has its address, so it may have that one's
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
        observers: list[lan.Observer] = [lan.Here()] if own else [*map(lan.Peer, peers)]
        for observer in observers[:1]:
            yield from (
                Place(address, target.port)
                for address in lan.addresses_of(target.hardware, former, observer)
            )


def _literal(address: str) -> IPv4Address | None:
    """A name is left as its owner gave it."""
    with suppress(ValueError):
        return IPv4Address(address)
    return None


def _try(target: Target) -> identify.Identified | None:
    """Only the same port will do: a fabric port may have a lease on that LAN too, until the next apply."""
    with suppress(Problem):
        found = identify.connect(target)
        if found.hardware.lan_port == target.hardware.lan_port:
            return found
        found.script.transport.close()
    return None
