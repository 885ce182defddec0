"""Works out which plugs move and which addresses change when a cluster grows or is rewired."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from ipaddress import IPv4Interface
from itertools import count, islice
from typing import Any, Literal, NamedTuple

from cluster.network.addresses import routing
from cluster.network.addresses.addressing import allocate
from cluster.network.cabling import rewiring
from cluster.network.layouts import MAX_RING, layouts_for
from cluster.network.plan import Plan
from cluster.network.wiring import Half, Layout, Wiring
from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem
from cluster.text import counted


class AddressChange(NamedTuple):
    half: Half
    before: IPv4Interface | None
    after: IPv4Interface | None

    @property
    def word(self) -> Literal["stays", "changes", "new", "removed"]:
        if self.before and self.after:
            return "stays" if self.before == self.after else "changes"
        return "new" if self.after else "removed"

    def to_json(self) -> dict[str, Any]:
        before, after = (address and str(address) for address in (self.before, self.after))
        return self.half.to_json() | {"before": before, "after": after, "fate": self.word}


def address_changes(before: Plan, after: Plan) -> list[AddressChange]:
    """Return what becomes of each address, for the nodes that are in the new plan."""
    nodes = list(dict.fromkeys(half.node for half in after.addresses))
    halves = {half for half in (*before.addresses, *after.addresses) if half.node in nodes}
    ordered = sorted(halves, key=lambda half: (nodes.index(half.node), half))
    return [
        AddressChange(half, before.addresses.get(half), after.addresses.get(half))
        for half in ordered
    ]


@dataclass(frozen=True)
class Growth:
    layout: Layout
    wanted: Wiring
    newcomers: tuple[str, ...]  # placeholder names for the nodes that are not added yet
    moves: list[rewiring.Move]
    plan: Plan  # a forecast: the nodes' other networks are not known here
    address_changes: list[AddressChange]

    def to_json(self) -> dict[str, Any]:
        return {
            "layout": self.layout,
            "layouts": layouts_for(len(self.wanted.nodes)),
            "newcomers": list(self.newcomers),
            "cables": [cable.to_json() for cable in self.wanted.cables],
            "moves": [move.text for move in self.moves],
            "addresses": [change.to_json() for change in self.address_changes],
            "routes": [route.to_json() for route in self.plan.routes],
        }


def grow(
    current: Wiring, plan: Plan | None, numbers: Mapping[str, int], more: int = 0, layout: str = ""
) -> Growth:
    """Forecast adding `more` nodes. Unless a layout is named, the current one stays if it can."""
    size = len(current.nodes) + more
    size_fix = f"A cluster has 1 to {MAX_NODES}."
    if more < 0:
        raise Problem("growth.size", "A cluster grows by 0 or more nodes.", size_fix)
    if not 1 <= size <= MAX_NODES:
        raise Problem("growth.size", f"That would make {counted(size, 'node')}.", size_fix)
    layouts = layouts_for(size)
    named = layout.strip().lower()
    if named and named not in layouts:
        summary = f"{counted(size, 'node')} cannot be wired as “{layout[:30]}”."
        fix = f"Choose {' or '.join(layouts)}. A ring takes 3 to {MAX_RING}."
        raise Problem("growth.layout", summary, fix)
    preferred = named or current_layout(current)
    chosen = next((option for option in layouts if option == preferred), layouts[0])
    names = (f"new{number}" for number in count(1))
    newcomers = tuple(islice((name for name in names if name not in current.nodes), more))
    current = replace(current, nodes=(*current.nodes, *newcomers))
    wanted = rewiring.nearest(current, chosen)
    first_free = max(numbers.values(), default=0) + 1
    numbers = {**numbers, **dict(zip(newcomers, count(first_free), strict=False))}
    before = plan or Plan({})
    addresses = allocate(wanted, (), numbers, before.addresses, {}, quorum=1)
    after = routing.routed(Plan(addresses, before.mtu), wanted)
    moves = rewiring.moves(current, wanted)
    return Growth(chosen, wanted, newcomers, moves, after, address_changes(before, after))


def current_layout(wiring: Wiring) -> Layout:
    """Return the layout of the cabled nodes, even if the newest nodes have no cables yet."""
    if wiring.switch_cables:
        return "switch"
    return "ring" if len(wiring.cables) > 1 and len(wiring.nodes) > 2 else wiring.layout
