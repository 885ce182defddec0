"""Works out what is plugged into each switch port, from what the switches report."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product

from cluster.network.switches.facts import Port, SwitchFacts
from cluster.network.switches.switching import Switching
from cluster.network.wiring import End, Socket, Trunk


def updated_switching(
    stored: Switching, switches: Mapping[str, SwitchFacts], owners: Mapping[str, End]
) -> Switching:
    """Return the stored ports, updated with what the switches see.

    The rest stays, since a port that has lost its link may still hold the same cable.
    """
    read = [facts for facts in switches.values() if not facts.trouble]
    trunks = [trunk for near, far in combinations(read, 2) for trunk in _trunks(near, far)]
    trunk_ends = {socket for trunk in trunks for socket in trunk}
    seen: dict[End, Socket] = {}
    foreign: set[Socket] = set()
    for facts in read:
        for port in facts.fast_ports:
            socket = Socket(facts.name, port.name)
            ends = {owners[mac] for mac in facts.hosts_at(port) if mac in owners}
            if (
                len(ends) == 1
                and socket not in trunk_ends
                and not _leads_away(stored, socket, *ends)
            ):
                seen[ends.pop()] = socket
            elif facts.hosts_at(port) and not ends:
                foreign.add(socket)
    taken = trunk_ends | set(seen.values())
    kept = {
        end: socket
        for end, socket in stored.seats.items()
        if socket not in taken and not (socket in foreign and end in owners.values())
    }
    kept_trunks = (
        trunk
        for trunk in stored.links
        if taken.isdisjoint(trunk) and not _has_moved(trunk, trunks, switches)
    )
    return Switching(stored.switches, dict(sorted((kept | seen).items())), (*trunks, *kept_trunks))


def _has_moved(trunk: Trunk, seen: list[Trunk], switches: Mapping[str, SwitchFacts]) -> bool:
    """Return whether other ports now join its switches, and one of its own is empty."""
    if not any(other.switches == trunk.switches for other in seen):
        return False
    ports = (switches[socket.switch].ports.get(socket.port) for socket in trunk)
    return not all(port and port.has_cable for port in ports)


def _leads_away(stored: Switching, socket: Socket, end: End) -> bool:
    """Return whether the socket is the link to the switch that this node is recorded on.

    A lone node behind a switch that is not read looks as if it were plugged into that link.
    """
    switch = stored.switch_of(end)
    return switch != socket.switch and any(
        socket in trunk and switch in trunk.switches for trunk in stored.links
    )


def _trunks(near: SwitchFacts, far: SwitchFacts) -> Iterator[Trunk]:
    """Yield the links between two switches.

    A cable's two ends read the same serial, even with no link. Optics do not, so spanning tree is
    asked too.
    """
    ports = (sorted(facts.fast_ports, key=lambda port: not port.linked) for facts in (near, far))
    pairs = list(product(*ports))
    cabled = {a.serial: (a, b) for a, b in reversed(pairs) if a.serial and a.serial == b.serial}
    joined = list(cabled.values()) or [
        (a, b)
        for a, b in pairs
        if _names_as_designated(a, far, b) or _names_as_designated(b, near, a)
    ]
    for a, b in sorted(joined, key=lambda pair: pair[0].name):
        yield Trunk(Socket(near.name, a.name), Socket(far.name, b.name))


def _names_as_designated(port: Port, other: SwitchFacts, its_port: Port) -> bool:
    """Return whether the port's RSTP state names that port of the other switch.

    A root or blocked port names the bridge, by priority and MAC, and the port at its far end.
    """
    bridge = port.member.get("designated-bridge-id", "")
    port_id = port.member.get("designated-port-id")
    return (
        bool(port_id)
        and bridge[-17:].lower() in other.macs
        and port_id == its_port.member.get("port-id")
    )
