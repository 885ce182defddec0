"""Works out the cables from the test frames that each port received."""

from cluster.network.ports import States, interfaces_of
from cluster.network.wiring import SWITCH, Cable, End, Wiring, connected
from cluster.nodes.facts.node import Facts

# By node and interface: the MACs whose frames arrived there.
Received = dict[str, dict[str, list[str]]]
UNREAD: States = {}


def linked_ends(facts: Facts) -> list[End]:
    """Return the ports that have a link."""
    interfaces = interfaces_of(*facts.values()).items()
    return list(dict.fromkeys(half.end for half, interface in interfaces if interface.carrier))


def connected_groups(facts: Facts, received: Received) -> list[list[End]]:
    """Return the groups of ports that share a cable or a switch.

    A port also receives the frames of its own other half, which changes nothing.
    """
    ends = linked_ends(facts)
    owners = owners_of_macs(facts)
    links = (
        (half.end, owners[mac])
        for half, interface in interfaces_of(*facts.values()).items()
        for mac in received.get(half.node, {}).get(interface.name, ())
        if half.end in ends and owners.get(mac) in ends
    )
    return [list(group) for group in connected(ends, links)]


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
    return {interface.mac: half.end for half, interface in interfaces_of(*facts.values()).items()}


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
