"""Matches planned units to real nodes, and compares their switch ports with the plan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product

from cluster.network.switches.switching import Switching
from cluster.network.wiring import Wiring
from cluster.nodes.host_lists import node_name
from cluster.planner.design import Design, Unit
from cluster.results import Result

# The most reliable first. Units from one disk image may share a key. An empty answer matches
# nothing.
IDENTIFIERS: tuple[Callable[[Unit], object], ...] = (
    lambda unit: unit.host_key and (unit.host_key, unit.address, unit.port),
    lambda unit: unit.host_key,
    lambda unit: unit.address and (unit.address, unit.port),
    lambda unit: unit.name.lower(),
)


def match(
    design: Design, nodes: Sequence[Unit], chosen: Mapping[str, str], seen: Wiring | None
) -> dict[str, str]:
    """Return each unit's node: as a person has `chosen`, else as identified, else in order.

    Units that nothing identifies are alike, so on a ring they take the order of the real cables.
    """
    names = [node.name for node in nodes]
    matches = {unit: node for unit, node in chosen.items() if node in names}
    for identify, unit, node in product(IDENTIFIERS, design.units, nodes):
        both_free = unit.name not in matches and node.name not in matches.values()
        if both_free and identify(unit) and identify(unit) == identify(node):
            matches[unit.name] = node.name
    order = [unit.name for unit in design.units]
    both_rings = seen and seen.layout == design.wiring.layout == "ring"
    if seen and both_rings and not matches and len(names) == len(order):
        order = list(design.wiring.cable_order)
        names = list(seen.cable_order)
    # A unit with a host key can be no node but the one with that key.
    keyed = {unit.name for unit in design.units if unit.host_key}
    spare_units = (name for name in order if name not in matches and name not in keyed)
    spare_nodes = (name for name in names if name not in matches.values())
    return matches | dict(zip(spare_units, spare_nodes, strict=False))


def in_real_names(design: Design, matches: Mapping[str, str], node_names: Sequence[str]) -> Design:
    """Rename the units after their nodes. One still to come keeps its name, if that is free."""
    names = dict(matches)
    for unit in design.units:
        if unit.name not in names:
            names[unit.name] = node_name(unit.name, {*node_names, *names.values()})
    return design.renamed(names)


def port_differences(planned: Switching, actual: Switching) -> Iterator[Result]:
    """Yield a note for a node in another port than planned, or a warning if on the other switch.

    A switch's ports are alike, but the link between two switches is shared.
    """
    names = {switch.name for switch in planned.switches}
    for end, wanted in planned.seats.items():
        socket = actual.seats.get(end, wanted)
        summary = f"{end} is in {socket}; in the plan, in {wanted}."
        # A switch whose name is not in the plan may well be the planned one.
        if socket.switch in names - {wanted.switch}:
            fix = f"Move its cable to {wanted}."
            yield Result("cables.planned", "warn", (end.node,), summary, fix, ends=(end.key,))
        elif socket.port != wanted.port:
            fix = "It works as it is. Correct the cable's label, or move the cable."
            yield Result("cables.planned", "info", (end.node,), summary, fix, ends=(end.key,))
