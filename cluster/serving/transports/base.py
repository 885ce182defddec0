"""The `Transport` class: which wirings one fits, and which variables the ranks get."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Interface
from typing import NamedTuple

from cluster.network.wiring import Half
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.recipes.fields import TransportOptions
from cluster.results import Problem, Result
from cluster.serving.placement import Group

APPLY_FIX = "Apply the network plan on the Network page, then validate."


class Mark(NamedTuple):
    """Something by which an image shows that it has a transport."""

    what: str
    paths: str  # shell patterns, apart by blanks; the first that exists is read
    text: str = ""
    sha256: str = ""
    certain: bool = True  # else the file may lie elsewhere


@dataclass(frozen=True)
class Fabric:
    """A group, with the halves that all its ranks can use."""

    group: Group
    facts: Facts
    usable: dict[Half, IPv4Interface]

    def halves(self, node: str) -> list[Half]:
        return sorted(half for half in self.usable if half.node == node)

    def function(self, half: Half) -> Function:
        return self.facts[half.node].functions[half.port, half.side]

    def between(self, node: str, other: str) -> list[tuple[Half, Half]]:
        """Return the two ends of each lane that joins two nodes, half A first."""
        ends = ((segment.end_on(node), segment.end_on(other)) for segment in self.group.segments)
        lanes = (
            lane
            for near, far in ends
            if near and far
            for lane in zip(near.halves, far.halves, strict=True)
        )
        return [lane for lane in lanes if lane[0] in self.usable]

    def gid(self, half: Half) -> int:
        address = self.usable[half].ip
        index = self.function(half).gids.get(address)
        if index is None:
            summary = f"{half} has no RoCE v2 GID for {address}."
            raise Problem("launch.network", summary, APPLY_FIX, [half.node])
        return index


Env = dict[str, str]


@dataclass(frozen=True)
class Transport:
    name: str  # as a recipe writes it
    label: str
    needs: str  # the wiring, in the owner's words
    fits: Callable[[Group], bool]
    required: Env = field(default_factory=dict)
    advised: Env = field(default_factory=dict)  # a recipe may know better
    meets_on_fabric: bool = True  # else on management, since no fabric subnet reaches every rank
    uses_nccl: bool = True
    long_ring: bool = False  # tensor parallel only, with ranks in cable order
    caveat: Result | None = None
    # What follows from the recipe's options and variables, and what from a rank's cables.
    libraries: Callable[[TransportOptions, Mapping[str, str]], Env] = lambda options, env: {}
    per_rank: Callable[[Fabric, str], Env] = lambda fabric, node: {}
    marks: Callable[[TransportOptions, Mapping[str, str]], list[Mark]] = lambda options, env: []
    # What to ask of each node, and what its answer says.
    request: Callable[[NodeFacts], Request] = lambda facts: Request()
    prerequisites: Callable[[NodeFacts, Raw], Iterable[Result]] = lambda facts, raw: ()
