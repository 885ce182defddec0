"""From what the switches report to what is plugged into them."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product

from cluster.network.switches.facts import Port, SwitchFacts
from cluster.network.switches.switching import Switching
from cluster.network.wiring import End, Socket, Trunk
from cluster.nodes.facts.node import Facts


def owners_of_macs(facts: Facts) -> dict[str, End]:
    return {
        f.interface.mac.lower(): End(name, f.port)
        for name, node in facts.items()
        for f in node.functions.values()
    }


def learn(
    stored: Switching, switches: Mapping[str, SwitchFacts], owners: Mapping[str, End]
) -> Switching:
    """What is seen replaces what is stored. The rest stays: a port that has lost its link is still somebody's."""
    read = [facts for facts in switches.values() if not facts.trouble]
    found = [trunk for near, far in combinations(read, 2) for trunk in _trunks(near, far)]
    joints = {socket for trunk in found for socket in trunk}
    seats: dict[End, Socket] = {}
    strangers: set[Socket] = set()
    for facts in read:
        for port in _fast(facts):
            socket = Socket(facts.name, port.name)
            heard = {owners[mac] for mac in facts.hosts_at(port) if mac in owners}
            if len(heard) == 1 and socket not in joints and not _leads_away(stored, socket, *heard):
                seats[heard.pop()] = socket
            elif facts.hosts_at(port) and not heard:
                strangers.add(socket)
    taken = joints | set(seats.values())
    gone = {
        end
        for end, socket in stored.seats.items()
        if socket in strangers and end in owners.values()
    }
    kept = {
        end: socket
        for end, socket in stored.seats.items()
        if socket not in taken and end not in gone
    }
    stays = (
        trunk
        for trunk in stored.links
        if not taken & set(trunk) and not _has_moved(trunk, found, switches)
    )
    links = [*found, *stays]
    return Switching(stored.switches, dict(sorted((kept | seats).items())), tuple(links))


def _has_moved(trunk: Trunk, found: list[Trunk], switches: Mapping[str, SwitchFacts]) -> bool:
    """Its switches are joined by other ports now, and one of its own is empty."""
    if not any({at.switch for at in other} == {at.switch for at in trunk} for other in found):
        return False
    return not all(
        (port := switches[at.switch].ports.get(at.port)) and port.has_cable for at in trunk
    )


def _fast(facts: SwitchFacts) -> list[Port]:
    return [port for port in facts.ports.values() if port.is_fast]


def _leads_away(stored: Switching, socket: Socket, end: End) -> bool:
    """A lone node behind a switch that is not read looks as if it sat on the link to that switch."""
    behind = stored.switch_of(end)
    return any(
        socket in trunk and behind in {one.switch for one in trunk} - {socket.switch}
        for trunk in stored.links
    )


def _trunks(near: SwitchFacts, far: SwitchFacts) -> Iterator[Trunk]:
    """A cable's two ends read the same serial, even with no link. Optics do not, so spanning tree is asked too."""
    ports = (sorted(_fast(facts), key=lambda port: not port.linked) for facts in (near, far))
    pairs = list(product(*ports))
    cabled = {a.serial: (a, b) for a, b in reversed(pairs) if a.serial and a.serial == b.serial}
    joined = list(cabled.values()) or [
        (a, b) for a, b in pairs if _listens_to(a, far, b) or _listens_to(b, near, a)
    ]
    for a, b in sorted(joined, key=lambda pair: pair[0].name):
        yield Trunk(Socket(near.name, a.name), Socket(far.name, b.name))


def _listens_to(port: Port, other: SwitchFacts, its_port: Port) -> bool:
    """A root or blocked port names the bridge, by priority and MAC, and the port at its cable's other end."""
    bridge, port_id = (
        port.member.get("designated-bridge-id", ""),
        port.member.get("designated-port-id"),
    )
    return (
        bool(port_id)
        and bridge[-17:].lower() in other.macs
        and port_id == its_port.member.get("port-id")
    )
