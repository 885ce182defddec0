"""The cable graph: who is plugged into whom, and what shape that makes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

Layout = Literal["single", "pair", "ring", "switch", "other"]

PORTS = (0, 1)
HALVES = ("A", "B")  # each port shows up once on each of the NIC's two PCIe links
SWITCH = "switch"


class End(NamedTuple):
    """One QSFP port. Seen from the back, Port 0 is the left cage, next to the RJ45."""

    node: str
    port: int

    def __str__(self) -> str:
        return f"{self.node} Port {self.port}"

    @property
    def key(self) -> str:
        return f"{self.node}:{self.port}"

    @classmethod
    def from_key(cls, key: str) -> "End":
        node, _, port = key.rpartition(":")
        return cls(node, int(port))

    @property
    def halves(self) -> tuple["Half", ...]:
        return tuple(Half(self.node, self.port, side) for side in HALVES)


class Half(NamedTuple):
    """One network interface: a port as seen through one PCIe link."""

    node: str
    port: int
    side: str

    def __str__(self) -> str:
        return f"{self.end} half {self.side}"

    @property
    def end(self) -> End:
        return End(self.node, self.port)


class Socket(NamedTuple):
    """A port of one switch. The port's name may be unknown."""

    switch: str
    port: str = ""

    def __str__(self) -> str:
        return f"{self.switch} {self.port}".strip()


class Trunk(NamedTuple):
    """An inter-switch link."""

    a: Socket
    b: Socket

    def __str__(self) -> str:
        return f"{self.a} to {self.b}"


@dataclass(frozen=True)
class Cable:
    """From a member's port to another's, to a switch, or (with neither) to something unknown.

    `switch` names all that is switched together, which is as much as nodes can hear: two switches with a link between
    them are one. `socket` says which box and port, where that is known, and so takes no part in comparisons.
    """

    a: End
    b: End | None = None
    switch: str = ""
    socket: Socket | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return (
            f"{self.a} to"
            f" {self.b or self.socket or ('the switch' if self.switch else 'something unknown')}"
        )

    @property
    def box(self) -> str:
        """The one switch that it is plugged into, if any."""
        return self.socket.switch if self.socket else self.switch

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.a, self.b) if self.b else (self.a,)

    def to_json(self) -> list[str]:
        return [self.a.key, self.b.key if self.b else SWITCH if self.switch else "unknown"]


@dataclass(frozen=True)
class Segment:
    """Ports that hear each other and share a subnet a half: a direct cable's two ends, or a switch's ports."""

    ends: tuple[End, ...]
    switched: bool = False

    def end_on(self, node: str) -> End | None:
        return next((end for end in self.ends if end.node == node), None)

    def halves(self, side: str) -> list[Half]:
        return [Half(*end, side) for end in self.ends]


@dataclass(frozen=True)
class Wiring:
    nodes: tuple[str, ...]
    cables: tuple[Cable, ...] = ()
    trunks: tuple[Trunk, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        """One order for cables and their ends, so that equal wirings compare equal."""
        turned = (
            (
                Cable(cable.b, cable.a)
                if cable.b and self._rank(cable.b) < self._rank(cable.a)
                else cable
            )
            for cable in self.cables
        )
        object.__setattr__(
            self, "cables", tuple(sorted(turned, key=lambda cable: self._rank(cable.a)))
        )

    def _rank(self, end: End) -> tuple[int, int]:
        return self.nodes.index(end.node), end.port

    def seated(self, sockets: Mapping[End, Socket], trunks: Iterable[Trunk] = ()) -> "Wiring":
        """The same wiring, with what is known of its switches."""
        cables = (
            replace(c, socket=sockets.get(c.a, c.socket)) if c.switch else c for c in self.cables
        )
        return Wiring(self.nodes, tuple(cables), tuple(trunks))

    def among(self, nodes: Iterable[str]) -> "Wiring":
        """Only these nodes, and the cables that stay among them."""
        chosen = set(nodes)
        cables = tuple(
            cable for cable in self.cables if all(end.node in chosen for end in cable.ends)
        )
        return Wiring(tuple(node for node in self.nodes if node in chosen), cables, self.trunks)

    @property
    def sockets(self) -> dict[End, Socket]:
        return {cable.a: cable.socket for cable in self.cables if cable.socket}

    @property
    def has_unseated(self) -> bool:
        """Say whether switches are known to be joined, but not which of them some cable is plugged into."""
        return bool(self.trunks) and any(cable.switch and not cable.socket for cable in self.cables)

    @property
    def switch_count(self) -> int:
        """Count the switches that the cables lead to. A cable to an unknown one of those that are joined adds none."""
        if self.has_unseated:
            return len({socket.switch for socket in (*self.sockets.values(), *chain(*self.trunks))})
        return len({cable.box for cable in self.cables if cable.switch})

    @cached_property
    def _plugs(self) -> dict[End, Cable]:
        return {end: cable for cable in reversed(self.cables) for end in cable.ends}

    def cable_at(self, end: End) -> Cable | None:
        return self._plugs.get(end)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """A node with both ports on one switch joins two segments, since its subnets must differ."""
        direct = [
            Segment(cable.ends) for cable in self.cables if cable.b and cable.a.node != cable.b.node
        ]
        rails: dict[tuple[str, int], list[End]] = defaultdict(list)
        plugged: Counter[tuple[str, str]] = Counter()
        for cable in self.cables:
            if cable.switch:
                rails[cable.switch, plugged[cable.switch, cable.a.node]].append(cable.a)
                plugged[cable.switch, cable.a.node] += 1
        return (
            *direct,
            *(Segment(tuple(ends), switched=True) for ends in rails.values() if len(ends) > 1),
        )

    @property
    def ends(self) -> list[End]:
        """Every port that leads to another member."""
        return sorted((end for segment in self.segments for end in segment.ends), key=self._rank)

    def neighbours(self, node: str) -> list[str]:
        """The nodes that share a segment with this one, those on Port 0 first."""
        own = sorted((end.port, s.ends) for s in self.segments if (end := s.end_on(node)))
        return list(dict.fromkeys(end.node for _, ends in own for end in ends if end.node != node))

    @cached_property
    def islands(self) -> tuple[tuple[str, ...], ...]:
        """Groups of nodes that reach each other, largest first."""
        groups: list[list[str]] = []
        for start in self.nodes:
            if not any(start in group for group in groups):
                group = [start]
                for node in group:
                    group.extend(other for other in self.neighbours(node) if other not in group)
                groups.append(group)
        return tuple(
            tuple(sorted(group, key=self.nodes.index))
            for group in sorted(groups, key=len, reverse=True)
        )

    @cached_property
    def layout(self) -> Layout:
        if len(self.nodes) == 1:
            return "single"
        if len(self.islands) != 1:
            return "other"
        if all(
            segment.switched and len(segment.ends) == len(self.nodes) for segment in self.segments
        ):
            return "switch"
        if any(segment.switched for segment in self.segments):
            return "other"
        if len(self.nodes) == 2:
            return "pair"
        return "ring" if len(self.segments) == len(self.nodes) else "other"

    @cached_property
    def cable_order(self) -> tuple[str, ...]:
        """The nodes as met when following the cables from the first, out of Port 0 where there is a choice."""
        if self.layout != "ring":
            return self.nodes
        order = [self.nodes[0]]
        while len(order) < len(self.nodes):
            order.append(next(node for node in self.neighbours(order[-1]) if node not in order))
        return tuple(order)

    def to_json(self) -> dict[str, Any]:
        cables = [
            {"a": cable.a.key, "b": cable.b and cable.b.key, "switch": cable.switch}
            | ({"socket": list(cable.socket)} if cable.socket else {})
            for cable in self.cables
        ]
        trunks = (
            {"trunks": [[list(trunk.a), list(trunk.b)] for trunk in self.trunks]}
            if self.trunks
            else {}
        )
        return {"nodes": list(self.nodes), "cables": cables, **trunks}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Wiring":
        cables = (
            Cable(
                End.from_key(cable["a"]),
                End.from_key(cable["b"]) if cable["b"] else None,
                cable["switch"],
                Socket(*cable["socket"]) if cable.get("socket") else None,
            )
            for cable in data["cables"]
        )
        trunks = (Trunk(Socket(*a), Socket(*b)) for a, b in data.get("trunks", ()))
        return cls(tuple(data["nodes"]), tuple(cables), tuple(trunks))
