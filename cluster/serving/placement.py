"""Chooses the nodes that a model runs on, and their order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from cluster.network.cabling.advice import advise
from cluster.network.wiring import End, Segment, Wiring
from cluster.results import Problem
from cluster.text import counted, listed

Shape = Literal["single", "pair", "switch", "ring"]


@dataclass(frozen=True)
class Group:
    nodes: tuple[str, ...]  # by rank
    shape: Shape
    segments: tuple[Segment, ...] = ()  # those that carry its traffic

    def ends_on(self, node: str) -> list[End]:
        return sorted(end for segment in self.segments if (end := segment.end_on(node)))


class NoGroup(Problem):
    """No suitable nodes exist. A caller that knows the recipe can add another size to the fix."""

    def __init__(self, summary: str, fix: str, nodes: Sequence[str] = ()) -> None:
        super().__init__("launch.nodes", summary, fix, nodes)


def choose(
    wiring: Wiring, count: int, named: Sequence[str] = (), busy: Collection[str] = ()
) -> Group:
    """Return the named nodes, or else the first that fit, preferring idle ones.

    The first node serves the endpoint.
    """
    needs = f"The recipe takes {counted(count, 'node')} (tensor x pipeline x data parallel)"
    has = len(wiring.nodes)
    if count > has:
        fix = f"Add {counted(count - has, 'node')}, or choose a smaller recipe."
        raise NoGroup(f"{needs}, but the cluster has {has}.", fix)
    if named:
        if len(named) != count:
            fix = f"Name {count}, or none to let Patchbay choose."
            raise NoGroup(f"{needs}, not {len(named)}.", fix, named)
        group = _group(wiring, named)
        if group:
            return group
        raise _not_joined(wiring, named, count)
    groups = []
    for nodes in _candidates(wiring, count, busy):
        group = _group(wiring, nodes)
        if group:
            if not any(node in busy for node in nodes) and _switches(wiring, group) == 1:
                return group
            groups.append(group)
    if not groups:
        raise _not_joined(wiring, (), count)
    return min(
        groups,
        key=lambda group: (sum(node in busy for node in group.nodes), _switches(wiring, group)),
    )


def _switches(wiring: Wiring, group: Group) -> int:
    """Return how many switches the group spans. Nodes on two share the one link between them."""
    ends = (end for node in group.nodes for end in group.ends_on(node))
    return max(
        1, len({cable.box for end in ends if (cable := wiring.cable_at(end)) and cable.switch})
    )


def _candidates(wiring: Wiring, count: int, busy: Collection[str]) -> list[Sequence[str]]:
    order = wiring.cable_order
    runs = [(order * 2)[start : start + count] for start in range(len(order))]
    shared = [[end.node for end in segment.ends] for segment in wiring.segments]
    boxes = dict.fromkeys(cable.box for cable in wiring.cables if cable.switch)
    shared += [
        list(dict.fromkeys(cable.a.node for cable in wiring.cables if cable.box == box))
        for box in boxes
    ]
    shared += map(list, wiring.islands)
    idle_first = (sorted(nodes, key=lambda node: node in busy) for nodes in shared)
    return [*runs, *(nodes[:count] for nodes in idle_first if len(nodes) >= count)]


def _group(wiring: Wiring, nodes: Sequence[str]) -> Group | None:
    if len(nodes) == 1:
        return Group(tuple(nodes), "single")
    own = wiring.among(nodes)
    order = [
        node for node in (own if own.layout == "ring" else wiring).cable_order if node in nodes
    ]
    head = order.index(nodes[0])
    ranked = (*order[head:], *order[:head])
    # One segment is enough: a second cable shares the same two PCIe links.
    shared = next((segment for segment in wiring.segments if all(map(segment.end_on, nodes))), None)
    if shared:
        return Group(ranked, "switch" if shared.switched else "pair", (shared,))
    return Group(ranked, "ring", own.segments) if own.layout == "ring" else None


def _not_joined(wiring: Wiring, nodes: Sequence[str], count: int) -> Problem:
    apart = next(
        (pair for pair in combinations(nodes, 2) if pair[1] not in wiring.neighbours(pair[0])),
        nodes,
    )
    summary = (
        f"No cable joins {listed(apart)}."
        if nodes
        else f"No {count} of the nodes are all joined by cables."
    )
    missing = [result for result in advise(wiring) if result.check == "cables.missing"]
    if wiring.layout == "ring" and count == 2:
        fix = f"Name two neighbours. The ring runs {', '.join(wiring.cable_order)}."
    elif wiring.layout == "ring":
        fix = (
            "A ring carries a model on one node, two neighbours or all its nodes."
            f" For {count}, use a switch."
        )
    elif missing:
        fix = f"{missing[0].fix} Then record the cables."
    else:
        fix = "Cable them as a pair, a ring or through one switch, and record the cables."
    return NoGroup(summary, fix, nodes)
