"""`Wiring`: the cables between nodes and switches, and the layout that they make."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeVar

from cluster.results import Problem
from cluster.text import listed

T = TypeVar("T")
Layout = Literal["single", "pair", "ring", "switch", "other"]

PORTS = (0, 1)
HALVES = ("A", "B")  # each port shows up once on each of the NIC's two PCIe links
SWITCH = "switch"


class End(NamedTuple):
    """One QSFP port. Seen from the back, Port 0 is the left one, next to the RJ45."""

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

    def to_json(self) -> dict[str, Any]:
        return {"node": self.node, "port": self.port, "half": self.side}


class Socket(NamedTuple):
    """A port of one switch. The port's name may be unknown."""

    switch: str
    port: str = ""

    def __str__(self) -> str:
        return f"{self.switch} {self.port}".strip()


def nodes_of(places: Iterable[End | Half]) -> tuple[str, ...]:
    """Return the nodes of these ports or halves, each once."""
    return tuple(dict.fromkeys(place.node for place in places))


def all_ports(nodes: Iterable[str]) -> list[End]:
    return [End(node, port) for node in nodes for port in PORTS]


def connected(items: Sequence[T], links: Iterable[Iterable[T]]) -> list[tuple[T, ...]]:
    """Group the items that the links join. Groups and their members keep the items' order."""
    groups = {item: {item} for item in items}
    for link in links:
        joined = {member for item in link for member in groups[item]}
        groups.update(dict.fromkeys(joined, joined))
    return list(dict.fromkeys(tuple(sorted(group, key=items.index)) for group in groups.values()))


def read_end(text: str, nodes: Collection[str], check: str) -> End:
    """Parse a port as people type it, such as `spark1:0` or `Spark1 port 0`."""
    parts = re.fullmatch(r"(\S+?)\s*(?::|:?\sport)\s*([01])", text.strip(), re.IGNORECASE)
    for node in nodes:
        if parts and node.lower() == parts[1].lower():
            return End(node, int(parts[2]))
    fix = f"Write a node ({listed(nodes)}) and port 0 or 1, like spark1:0."
    raise Problem(check, f"“{text[:80]}” is not a port of this cluster.", fix)


def keys_of(ends: Iterable[End]) -> tuple[str, ...]:
    return tuple(end.key for end in ends)


class Trunk(NamedTuple):
    """A link between two switches."""

    a: Socket
    b: Socket

    def __str__(self) -> str:
        return f"{self.a} to {self.b}"

    @property
    def switches(self) -> set[str]:
        return {self.a.switch, self.b.switch}


@dataclass(frozen=True)
class Cable:
    """A cable from a node's port to another node's, to a switch, or to something unknown.

    `switch` names all that is switched together, since to the nodes two joined switches look like
    one. `socket` says which switch and port, where that is known, and takes no part in comparisons.
    """

    a: End
    b: End | None = None
    switch: str = ""
    socket: Socket | None = field(default=None, compare=False)

    def __str__(self) -> str:
        unnamed = "the switch" if self.switch else "something unknown"
        return f"{self.a} to {self.b or self.socket or unnamed}"

    @property
    def box(self) -> str:
        """Return the name of the one switch that it is plugged into, if any."""
        return self.socket.switch if self.socket else self.switch

    @property
    def ends(self) -> tuple[End, ...]:
        return (self.a, self.b) if self.b else (self.a,)

    def to_json(self) -> list[str]:
        unnamed = SWITCH if self.switch else "unknown"
        return [self.a.key, self.b.key if self.b else unnamed]


@dataclass(frozen=True)
class Segment:
    """Ports that reach each other directly: a cable's two ends, or the ports on a switch.

    Their A halves share one subnet, and their B halves another.
    """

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
        """Put cables and their ends in one order, so that equal wirings compare equal."""
        cables = [
            Cable(cable.b, cable.a)
            if cable.b and self._rank(cable.b) < self._rank(cable.a)
            else cable
            for cable in self.cables
        ]
        cables.sort(key=lambda cable: self._rank(cable.a))
        object.__setattr__(self, "cables", tuple(cables))

    def _rank(self, end: End) -> tuple[int, int]:
        return self.nodes.index(end.node), end.port

    def with_sockets(self, sockets: Mapping[End, Socket], trunks: Iterable[Trunk] = ()) -> "Wiring":
        """Return the same wiring, with these switch ports and links between switches."""
        cables = (
            replace(cable, socket=sockets.get(cable.a, cable.socket)) if cable.switch else cable
            for cable in self.cables
        )
        return Wiring(self.nodes, tuple(cables), tuple(trunks))

    def among(self, nodes: Iterable[str]) -> "Wiring":
        """Return the wiring of only these nodes, and of the cables among them."""
        chosen = set(nodes)
        cables = tuple(
            cable for cable in self.cables if all(end.node in chosen for end in cable.ends)
        )
        return Wiring(tuple(node for node in self.nodes if node in chosen), cables, self.trunks)

    @property
    def switch_cables(self) -> list[Cable]:
        return [cable for cable in self.cables if cable.switch]

    @property
    def switched_nodes(self) -> set[str]:
        return {cable.a.node for cable in self.switch_cables}

    @property
    def sockets(self) -> dict[End, Socket]:
        return {cable.a: cable.socket for cable in self.cables if cable.socket}

    @property
    def has_unknown_switch(self) -> bool:
        """Return whether there are joined switches, and a cable whose switch is not known."""
        return bool(self.trunks) and not all(cable.socket for cable in self.switch_cables)

    @property
    def switch_count(self) -> int:
        """Count the switches that the cables lead to, each joined switch once."""
        if self.has_unknown_switch:
            return len({socket.switch for socket in (*self.sockets.values(), *chain(*self.trunks))})
        return len({cable.box for cable in self.switch_cables})

    @cached_property
    def _plugs(self) -> dict[End, Cable]:
        return {end: cable for cable in reversed(self.cables) for end in cable.ends}

    def cable_at(self, end: End) -> Cable | None:
        return self._plugs.get(end)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """Return the segments. A node with both ports on one switch is in two, with two subnets."""
        direct = [
            Segment(cable.ends) for cable in self.cables if cable.b and cable.a.node != cable.b.node
        ]
        rails: dict[tuple[str, int], list[End]] = defaultdict(list)
        plugged: Counter[tuple[str, str]] = Counter()
        for cable in self.switch_cables:
            rails[cable.switch, plugged[cable.switch, cable.a.node]].append(cable.a)
            plugged[cable.switch, cable.a.node] += 1
        return (
            *direct,
            *(Segment(tuple(ends), switched=True) for ends in rails.values() if len(ends) > 1),
        )

    @property
    def ends(self) -> list[End]:
        """Return every port that leads to another node."""
        return sorted((end for segment in self.segments for end in segment.ends), key=self._rank)

    @property
    def halves(self) -> list[Half]:
        return [half for end in self.ends for half in end.halves]

    def neighbours(self, node: str) -> list[str]:
        """Return the nodes that share a segment with this one, those on Port 0 first."""
        own = sorted(
            (end.port, segment.ends)
            for segment in self.segments
            for end in segment.ends
            if end.node == node
        )
        return list(dict.fromkeys(end.node for _, ends in own for end in ends if end.node != node))

    @cached_property
    def islands(self) -> tuple[tuple[str, ...], ...]:
        """Return the groups of nodes that reach each other, largest first."""
        groups = connected(self.nodes, (nodes_of(segment.ends) for segment in self.segments))
        return tuple(sorted(groups, key=len, reverse=True))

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
        """Return the nodes in the order of a ring's cables, leaving the first by Port 0."""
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
        data: dict[str, Any] = {"nodes": list(self.nodes), "cables": cables}
        if self.trunks:
            data["trunks"] = [[list(a), list(b)] for a, b in self.trunks]
        return data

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
