"""Lists the pings and TCP connections that test the links between nodes."""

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
    """From one half to the same half at another end of the segment."""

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
        """Return the ping command.

        It binds to the address, not the interface: without arp_ignore the reply may arrive on the
        other half.
        """
        size = ["-M", "do", "-s", str(self.mtu - ICMP_HEADERS)] if full_size else []
        return [*PING, *size, "-I", str(self.source), str(self.target)]

    def name(self, full_size: bool) -> str:
        return f"{'jumbo' if full_size else 'ping'} {self.source} {self.target}"

    def is_silent(self, facts: Facts, full_size: bool = False) -> bool:
        """Return whether its ping was sent and got no answer."""
        return self._outcome(facts, full_size).code not in (0, NOT_INSTALLED)

    def is_answered(self, facts: Facts) -> bool:
        return self._outcome(facts, False).ok

    def _outcome(self, facts: Facts, full_size: bool) -> Output:
        """Return how the ping ended. The small one is sent only if the full-size one was lost."""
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
    """A node's 200G address that another node reaches through a third."""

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
    """All of a cluster's probes. Compute them once: on a switch there are nodes squared of them."""

    paths: list[Path]
    dials: list[Dial]
    relays: list[Relay]

    @classmethod
    def among(cls, wiring: Wiring, facts: Facts) -> "Probes":
        planned = paths(wiring, facts)
        return cls(planned, _dials(planned, facts), _relays(planned, facts))


def function_at(facts: Facts, half: Half) -> Function | None:
    return facts[half.node].functions.get((half.port, half.side)) if half.node in facts else None


def path_between(facts: Facts, near: Half, far: Half) -> Path | None:
    """Return the path, or None unless both halves have a link and share a subnet.

    Without that, a ping would leave by the default route.
    """
    here = function_at(facts, near)
    there = function_at(facts, far)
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
    possible = (path_between(facts, near, far) for near, far in pairs_of_halves(wiring))
    return [path for path in possible if path]


def _dials(paths: list[Path], facts: Facts) -> list[Dial]:
    """Return the connections to try: over every link, and over a shared management subnet.

    Each of those addresses also connects to itself.
    """
    planned = [path.dial for path in paths]
    uplinks = {name: node.management.routable[0] for name, node in facts.items() if node.management}
    for (near, source), (far, target) in permutations(uplinks.items(), 2):
        if source.network == target.network and source != target:
            planned.append(Dial(near, far, source.ip, target.ip))
    own = (Dial(dial.near, dial.near, dial.source, dial.source, dial.ends[:1]) for dial in planned)
    return [*planned, *dict.fromkeys(own)]


def _relays(paths: list[Path], facts: Facts) -> list[Relay]:
    holders = {path.source: path.near.node for path in paths}
    relays = []
    for name, node in facts.items():
        if not any(route.via in holders for route in node.routes):
            continue
        for target, far in holders.items():
            route = route_to(node.routes, target)
            if route and route.via in holders and not route.is_default:
                through = holders[route.via]
                if len({name, through, far}) == 3:
                    relays.append(Relay(name, through, far, target))
    return relays
