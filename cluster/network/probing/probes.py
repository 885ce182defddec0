"""Which pings and connections to try."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from itertools import permutations
from typing import NamedTuple

from cluster.network.wiring import HALVES, End, Half, Wiring
from cluster.nodes.facts.network.ip import route_to
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import NOT_INSTALLED, Output

ICMP_HEADERS = 28
DIAL_SECONDS = 1.5  # long enough for one lost SYN
PING = ("ping", "-n", "-q", "-c", "1", "-w", "1", "-i", "0.2")


class Path(NamedTuple):
    """From one half to its like at another end of the segment."""

    near: Half
    far: Half
    source: IPv4Address
    target: IPv4Address
    mtu: int  # the smaller of the two ends'

    @property
    def ends(self) -> frozenset[End]:
        return frozenset((self.near.end, self.far.end))

    @property
    def dial(self) -> "Dial":
        return Dial(
            self.near.node, self.far.node, self.source, self.target, (self.near.end, self.far.end)
        )

    def ping(self, full_size: bool) -> list[str]:
        """Bound to the address, not the interface: without arp_ignore the reply may arrive on the other half."""
        size = ["-M", "do", "-s", str(self.mtu - ICMP_HEADERS)] if full_size else []
        return [*PING, *size, "-I", str(self.source), str(self.target)]

    def name(self, full_size: bool) -> str:
        return f"{'jumbo' if full_size else 'ping'} {self.source} {self.target}"

    def is_silent(self, facts: Facts, full_size: bool = False) -> bool:
        """Whether its ping was sent, and went unanswered."""
        return self._outcome(facts, full_size).code not in (0, NOT_INSTALLED)

    def is_answered(self, facts: Facts) -> bool:
        return self._outcome(facts, False).ok

    def _outcome(self, facts: Facts, full_size: bool) -> Output:
        """A small ping is needed only where the full-size one was lost."""
        commands = facts[self.near.node].raw.commands
        return commands.get(self.name(full_size)) or commands[self.name(True)]


class Dial(NamedTuple):
    """A TCP connection to a dynamic port, such as ranks open to each other when they start."""

    near: str
    far: str
    source: IPv4Address
    target: IPv4Address
    ends: tuple[End, ...] = ()  # none over management

    @property
    def name(self) -> str:
        return f"tcp {self.source} {self.target}"


class Relay(NamedTuple):
    """A member's fabric address that another reaches through a third."""

    near: str
    through: str
    far: str
    target: IPv4Address

    @property
    def name(self) -> str:
        return f"relay {self.target}"

    @property
    def ping(self) -> list[str]:
        return [*PING, str(self.target)]


class Probes(NamedTuple):
    """Worked out once: on a switch, their number grows with the square of the nodes."""

    paths: list[Path]
    dials: list[Dial]
    relays: list[Relay]

    @classmethod
    def among(cls, wiring: Wiring, facts: Facts) -> "Probes":
        found = paths(wiring, facts)
        return cls(found, _dials(found, facts), _relays(found, facts))


def function_at(facts: Facts, half: Half) -> Function | None:
    return facts[half.node].functions.get((half.port, half.side)) if half.node in facts else None


def path_between(facts: Facts, near: Half, far: Half) -> Path | None:
    """None unless both have a link and an address in one subnet: a ping would then leave by the default route."""
    here, there = function_at(facts, near), function_at(facts, far)
    if not (here and there and here.interface.carrier and there.interface.carrier):
        return None
    for source in here.interface.routable:
        for target in there.interface.routable:
            if source.network == target.network and source != target:
                return Path(
                    near, far, source.ip, target.ip, min(here.interface.mtu, there.interface.mtu)
                )
    return None


def pairs_of_halves(wiring: Wiring) -> Iterator[tuple[Half, Half]]:
    for segment in wiring.segments:
        for side in HALVES:
            yield from permutations(segment.halves(side), 2)


def paths(wiring: Wiring, facts: Facts) -> list[Path]:
    return [
        path for near, far in pairs_of_halves(wiring) if (path := path_between(facts, near, far))
    ]


def _dials(paths: list[Path], facts: Facts) -> list[Dial]:
    """Over every link, over management where members share its subnet, and from each of those addresses to itself."""
    found = [path.dial for path in paths]
    uplinks = {name: node.management.routable[0] for name, node in facts.items() if node.management}
    for (near, source), (far, target) in permutations(uplinks.items(), 2):
        if source.network == target.network and source != target:
            found.append(Dial(near, far, source.ip, target.ip))
    own = (Dial(dial.near, dial.near, dial.source, dial.source, dial.ends[:1]) for dial in found)
    return [*found, *dict.fromkeys(own)]


def _relays(paths: list[Path], facts: Facts) -> list[Relay]:
    holders = {path.source: path.near.node for path in paths}
    return [
        Relay(name, holders[route.via], far, target)
        for name, node in facts.items()
        if any(route.via in holders for route in node.routes)
        for target, far in holders.items()
        if (route := route_to(node.routes, target))
        and route.via in holders
        and not route.is_default
        if len({name, holders[route.via], far}) == 3
    ]
