"""Works out the cables from the test frames that each port received."""

from cluster.network.ports import States
from cluster.network.wiring import SWITCH, Cable, End, Wiring
from cluster.nodes.facts.node import Facts

# By node and interface: the MACs whose frames arrived there.
Received = dict[str, dict[str, list[str]]]
UNREAD: States = {}


def linked_ends(facts: Facts) -> list[End]:
    """Return the ports that have a link."""
    ends = (
        End(name, function.port)
        for name, node in facts.items()
        for function in node.functions.values()
        if function.interface.carrier
    )
    return list(dict.fromkeys(ends))


def connected_groups(facts: Facts, received: Received) -> list[list[End]]:
    """Return the groups of ports that share a cable or a switch.

    A port also receives the frames of its own other half, which changes nothing.
    """
    ends = linked_ends(facts)
    owners = owners_of_macs(facts)
    groups = {end: {end} for end in ends}
    for name, node in facts.items():
        for function in node.functions.values():
            near = End(name, function.port)
            for far in map(owners.get, received.get(name, {}).get(function.name, ())):
                if far and near in groups and far in groups:
                    joined = groups[near] | groups[far]
                    groups.update(dict.fromkeys(joined, joined))
    ordered = (tuple(sorted(group, key=ends.index)) for group in groups.values())
    return [list(group) for group in dict.fromkeys(ordered)]


def wiring_from(nodes: tuple[str, ...], groups: list[list[End]], serials: dict[End, str]) -> Wiring:
    """Return the cables that these groups imply.

    Two ports alone on a switch look like a direct cable, except that their cables' serials differ.
    """
    cables: list[Cable] = []
    switches = 0
    for group in groups:
        if len(group) == 1:
            cables.append(Cable(group[0]))
        elif len(group) == 2 and len({serials.get(end, "") for end in group} - {""}) < 2:
            cables.append(Cable(group[0], group[1]))
        else:
            switches += 1
            name = SWITCH if switches == 1 else f"{SWITCH}{switches}"
            cables += [Cable(end, switch=name) for end in group]
    return Wiring(nodes, tuple(cables))


def owners_of_macs(facts: Facts) -> dict[str, End]:
    return {
        function.interface.mac: End(name, function.port)
        for name, node in facts.items()
        for function in node.functions.values()
    }


def newly_plugged(
    old: Wiring, new: Wiring, rebooted: set[str], before: States = UNREAD, now: States = UNREAD
) -> set[str]:
    """Return the nodes that got a cable while they ran.

    A link also appears when either end boots, or when a switch's port is set up. Neither counts.
    """
    filled = (end for end, state in now.items() if state == "dark" and before.get(end) == "empty")
    plugged = {end.node for end in filled} - rebooted
    for cable in new.cables:
        was_in = not cable.b and before.get(cable.a) == "dark"
        if was_in or any(end.node in rebooted for end in cable.ends):
            continue
        for end in cable.ends:
            was = old.cable_at(end)
            moved = was and was.b and cable.b and set(was.ends) != set(cable.ends)
            if end.node in old.nodes and (moved or not was):
                plugged.add(end.node)
    return plugged
