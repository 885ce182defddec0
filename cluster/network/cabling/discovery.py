"""From who heard whom to the cables that are plugged in."""

from cluster.network.ports import States
from cluster.network.wiring import PORTS, SWITCH, Cable, End, Wiring
from cluster.nodes.facts.node import Facts

Heard = dict[
    str, dict[str, list[str]]
]  # by node and interface: the MACs whose frames arrived there
UNREAD: States = {}


def linked_ends(facts: Facts) -> list[End]:
    return [
        End(name, port)
        for name, node in facts.items()
        for port in PORTS
        if any(
            function.port == port and function.interface.carrier
            for function in node.functions.values()
        )
    ]


def hearing_groups(facts: Facts, heard: Heard) -> list[list[End]]:
    """Ports that share a wire or a switch. A port also hears its own other half, which adds nothing."""
    ends = linked_ends(facts)
    owners = {
        f.interface.mac: End(name, f.port)
        for name, node in facts.items()
        for f in node.functions.values()
    }
    groups = {end: {end} for end in ends}
    for name, node in facts.items():
        for function in node.functions.values():
            near = End(name, function.port)
            for far in map(owners.get, heard.get(name, {}).get(function.name, ())):
                if far and near in groups and far in groups:
                    joined = groups[near] | groups[far]
                    groups.update(dict.fromkeys(joined, joined))
    ordered = (tuple(sorted(group, key=ends.index)) for group in groups.values())
    return [list(group) for group in dict.fromkeys(ordered)]


def wiring_from(nodes: tuple[str, ...], groups: list[list[End]], serials: dict[End, str]) -> Wiring:
    """Two ports alone on a switch hear each other like a direct pair; only their cables' serials differ."""
    cables: list[Cable] = []
    switches = 0
    for group in groups:
        if len(group) == 1:
            cables.append(Cable(group[0]))
        elif len(group) == 2 and len({serials.get(end, "") for end in group} - {""}) < 2:
            cables.append(Cable(group[0], group[1]))
        else:
            switches += 1
            cables += [
                Cable(end, switch=SWITCH if switches == 1 else f"{SWITCH}{switches}")
                for end in group
            ]
    return Wiring(nodes, tuple(cables))


def newly_plugged(
    old: Wiring, new: Wiring, rebooted: set[str], before: States = UNREAD, now: States = UNREAD
) -> set[str]:
    """Return the nodes that got a cable while they ran.

    A link also appears when either end boots, or when a switch's port is set up. Neither is plugging.
    """
    filled = {
        end.node for end, state in now.items() if state == "dark" and before.get(end) == "empty"
    }
    return (filled - rebooted) | {
        end.node
        for cable in new.cables
        if cable.b or before.get(cable.a) != "dark"
        for end in cable.ends
        if end.node in old.nodes
        and not rebooted & {other.node for other in cable.ends}
        and (
            (was := old.cable_at(end)) is None
            or (was.b and cable.b and set(was.ends) != set(cable.ends))
        )
    }
