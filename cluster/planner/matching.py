"""Which real node each planned unit is, and whether it is in its planned port of the switch."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from cluster.network.switches.switching import Switching
from cluster.network.wiring import Wiring
from cluster.nodes.host_lists import node_name
from cluster.planner.design import Design, Unit
from cluster.results import Result

# The surest sign first. Units from one disk image may share a key. An empty answer matches nothing.
SIGNS: tuple[Callable[[Unit], object], ...] = (
    lambda unit: unit.host_key and (unit.host_key, unit.address, unit.port),
    lambda unit: unit.host_key,
    lambda unit: unit.address and (unit.address, unit.port),
    lambda unit: unit.name.lower(),
)


def match(
    design: Design, nodes: Sequence[Unit], chosen: Mapping[str, str], seen: Wiring | None
) -> dict[str, str]:
    """By unit. What a person has `chosen` stands, then what identifies a unit, then the order of enrolment.

    Units that nothing identifies are alike, so on a ring they take the order of the real cables.
    """
    members = [node.name for node in nodes]
    found = {unit: node for unit, node in chosen.items() if node in members}
    for sign in SIGNS:
        for unit in design.units:
            alike = (
                node.name
                for node in nodes
                if node.name not in found.values() and sign(node) == sign(unit)
            )
            if unit.name not in found and sign(unit) and (name := next(alike, None)):
                found[unit.name] = name
    order = [unit.name for unit in design.units]
    if (
        not found
        and seen
        and seen.layout == design.wiring.layout == "ring"
        and len(members) == len(order)
    ):
        order, members = list(design.wiring.cable_order), list(seen.cable_order)
    known = {
        unit.name for unit in design.units if unit.host_key
    }  # another machine is not that unit
    spare = [name for name in members if name not in found.values()]
    return found | dict(
        zip(
            (name for name in order if name not in found and name not in known), spare, strict=False
        )
    )


def in_real_names(design: Design, matches: Mapping[str, str], members: Sequence[str]) -> Design:
    """A unit that is still to come keeps its name, unless a member has that."""
    names = dict(matches)
    for unit in design.units:
        if unit.name not in names:
            names[unit.name] = node_name(unit.name, {*members, *names.values()})
    return design.renamed(names)


def misseated(planned: Switching, found: Switching) -> Iterator[Result]:
    """Any port of a switch is as good as another. The other switch is not, since the link between them is shared."""
    names = {switch.name for switch in planned.switches}
    for end, wanted in planned.seats.items():
        seat = found.seats.get(end, wanted)
        strayed = seat.switch in names - {
            wanted.switch
        }  # a switch of another name may well be the planned one
        if strayed or seat.port != wanted.port:
            summary = f"{end} is in {seat}; in the plan, in {wanted}."
            fix = (
                f"Move its cable to {wanted}."
                if strayed
                else "It works as it is. Mend the label, or move the cable."
            )
            yield Result(
                "cables.planned",
                "warn" if strayed else "info",
                (end.node,),
                summary,
                fix,
                ends=(end.key,),
            )
