"""What it takes to grow or rewire a cluster: the plugs to move, and what becomes of each address."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Interface
from itertools import count, islice
from typing import Any, Literal, NamedTuple

from cluster.network.addresses import routing
from cluster.network.addresses.addressing import allocate
from cluster.network.cabling import rewiring
from cluster.network.layouts import MAX_RING, layouts_for
from cluster.network.plan import JUMBO_MTU, Plan
from cluster.network.wiring import Half, Layout, Wiring
from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem
from cluster.text import counted


class Fate(NamedTuple):
    half: Half
    before: IPv4Interface | None
    after: IPv4Interface | None

    @property
    def word(self) -> Literal["stays", "changes", "new", "removed"]:
        if self.before and self.after:
            return "stays" if self.before == self.after else "changes"
        return "new" if self.after else "removed"

    def to_json(self) -> dict[str, Any]:
        place = {"node": self.half.node, "port": self.half.port, "half": self.half.side}
        before, after = (address and str(address) for address in (self.before, self.after))
        return place | {"before": before, "after": after, "fate": self.word}


def fates(before: Plan, after: Plan) -> list[Fate]:
    """Of the nodes that are in the new plan."""
    nodes = list(dict.fromkeys(half.node for half in after.addresses))
    halves = {half for half in (*before.addresses, *after.addresses) if half.node in nodes}
    ordered = sorted(halves, key=lambda half: (nodes.index(half.node), half))
    return [Fate(half, before.addresses.get(half), after.addresses.get(half)) for half in ordered]


@dataclass(frozen=True)
class Growth:
    layout: Layout
    wanted: Wiring
    newcomers: tuple[str, ...]  # stand-ins for nodes that are no members yet
    moves: list[rewiring.Move]
    plan: Plan  # a forecast: the nodes' other networks are not known here
    fates: list[Fate]

    def to_json(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "layouts": layouts_for(len(self.wanted.nodes)),
            "newcomers": list(self.newcomers),
            "cables": [cable.to_json() for cable in self.wanted.cables],
            "moves": [move.text for move in self.moves],
            "addresses": [fate.to_json() for fate in self.fates],
            "routes": [route.to_json() for route in self.plan.routes],
        }


def grow(
    current: Wiring, plan: Plan | None, numbers: Mapping[str, int], more: int = 0, layout: str = ""
) -> Growth:
    """With `more` nodes than there are. Unless a layout is named, the present one stays where it can."""
    size = len(current.nodes) + more
    if more < 0 or not 1 <= size <= MAX_NODES:
        summary = (
            f"That would make {counted(size, 'node')}."
            if more >= 0
            else "A cluster grows by 0 or more nodes."
        )
        raise Problem("growth.size", summary, f"A cluster has 1 to {MAX_NODES}.")
    layouts = layouts_for(size)
    chosen = next(
        (one for one in layouts if one == (layout.strip().lower() or present_layout(current))), None
    )
    if layout.strip() and not chosen:
        fix = f"Choose {' or '.join(layouts)}. A ring takes 3 to {MAX_RING}."
        raise Problem(
            "growth.layout", f"{counted(size, 'node')} cannot be wired as “{layout[:30]}”.", fix
        )
    names = (name for number in count(1) if (name := f"new{number}") not in current.nodes)
    newcomers = tuple(islice(names, more))
    current = Wiring((*current.nodes, *newcomers), current.cables, current.trunks)
    wanted = rewiring.nearest(current, chosen or layouts[0])
    numbers = {
        **numbers,
        **dict(zip(newcomers, count(max(numbers.values(), default=0) + 1), strict=False)),
    }
    before = plan or Plan({}, JUMBO_MTU)
    after = routing.routed(
        Plan(allocate(wanted, (), numbers, before.addresses, {}, quorum=1), before.mtu), wanted
    )
    return Growth(
        chosen or layouts[0],
        wanted,
        newcomers,
        rewiring.moves(current, wanted),
        after,
        fates(before, after),
    )


def present_layout(wiring: Wiring) -> Layout:
    """What the cabled nodes make, whatever the newest members lack."""
    if any(cable.switch for cable in wiring.cables):
        return "switch"
    return "ring" if len(wiring.cables) > 1 and len(wiring.nodes) > 2 else wiring.layout
