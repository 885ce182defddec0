"""Lists the 200G addresses that a node has now, and compares them with a plan."""

from collections.abc import Mapping

from cluster.network.plan import Plan
from cluster.network.wiring import Half
from cluster.nodes.facts.node import NodeFacts

# By port and half, such as `0A`. A half that could not be judged is left out.
Held = dict[str, list[str]]


def held_by(node: NodeFacts) -> Held:
    """Return each half's addresses. Without a link it loses them, so its saved ones count."""
    held = {}
    for (port, side), function in node.functions.items():
        interface = function.interface
        if interface.carrier or interface.routable:
            held[f"{port}{side}"] = sorted(map(str, interface.routable))
        elif not node.raw.root_refused:
            held[f"{port}{side}"] = sorted(map(str, node.saved(interface).addresses))
    return held


def lacking(plan: Plan, held: Mapping[str, Held]) -> list[Half]:
    """Return the halves that were seen without their planned address. `held` is by node."""
    seen = {half: held.get(half.node, {}).get(f"{half.port}{half.side}") for half in plan.addresses}
    return [
        half
        for half, own in seen.items()
        if own is not None and str(plan.addresses[half]) not in own
    ]
