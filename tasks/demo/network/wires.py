"""Works out which simulated interfaces reach each other, and the path of a packet."""

from dataclasses import dataclass
from ipaddress import IPv4Address

from tasks.demo.hardware import FULL_SPEED, MANAGEMENT, Cable
from tasks.demo.state.lab import Station, UnitState
from tasks.demo.state.switch_network import PLAIN_MTU, Crossing, Jack

MAX_HOPS = 16
LAN_SPEED = 10_000


@dataclass(frozen=True)
class Path:
    target: UnitState
    hops: tuple[tuple[Station, Station], ...] = ()

    @property
    def mtu(self) -> int:
        """Return the size of the largest packet that arrives."""
        stations = [station for hop in self.hops for station in hop]
        limits = (
            PLAIN_MTU if s.cable and s.cable.drops_jumbo else s.interface.mtu for s in stations
        )
        return min((*limits, *(crossing(*hop).mtu for hop in self.hops)), default=65536)


def _way_across(unit: UnitState, near: Cable, far: Cable) -> Crossing | None:
    if near is far or not (near.jack and far.jack):
        return Crossing(switches=int(bool(near.switch) and near is not far))
    return unit.lab.network.crossing(Jack.of(near.jack), Jack.of(far.jack))


def crossing(sender: Station, receiver: Station) -> Crossing:
    """Return what the switches between two ports do to their traffic."""
    near, far = sender.cable, receiver.cable
    return (_way_across(sender.unit, near, far) if near and far else None) or Crossing()


def _jack_mbps(unit: UnitState, cable: Cable) -> int:
    return 1000 * unit.lab.network.speeds.get(Jack.of(cable.jack), 0) if cable.jack else FULL_SPEED


def is_linked(unit: UnitState, port: int) -> bool:
    cable = unit.cable(port)
    return bool(
        cable
        and _jack_mbps(unit, cable)
        and all(other.running for other, _ in unit.lab.ports_on([cable]))
    )


def speed(unit: UnitState, port: int) -> int:
    """Return a link's speed in Mb/s, which is that of its slower end."""
    cable = unit.cable(port)
    if not cable:
        return FULL_SPEED
    return min(
        _jack_mbps(unit, cable) or FULL_SPEED,
        *(other.faults.speed[at] for other, at in unit.lab.ports_on([cable])),
    )


def speed_at(station: Station) -> int:
    """Return the speed of an interface's link in Mb/s."""
    function = station.interface.function
    return speed(station.unit, function.port) if function else LAN_SPEED


def neighbours(station: Station) -> list[Station]:
    """Return every interface that gets this one's broadcasts, even the other half of its port."""
    unit, interface = station
    if not interface.carrier:
        return []
    cable = station.cable
    if cable:
        cables = [other for other in unit.lab.segment_of(cable) if _way_across(unit, cable, other)]
        stations = [
            Station(other, half)
            for other, port in unit.lab.ports_on(cables)
            for half in other.kernel.halves(port)
        ]
    elif interface.name == MANAGEMENT:
        stations = [
            Station(u, u.kernel.interfaces[MANAGEMENT])
            for u in unit.lab.units.values()
            if u.running
        ]
    else:
        stations = []
    return [
        other for other in stations if other.interface.carrier and other.interface is not interface
    ]


def _answers_arp(station: Station, address: IPv4Address) -> Station | None:
    """Return who answers ARP.

    Without arp_ignore, Linux answers on any interface for any of its addresses.
    """
    willing = [
        other
        for other in neighbours(station)
        if other.interface.holds(address)
        or (
            other.interface.settings["ipv4/arp_ignore"] == "0"
            and other.unit.kernel.holder_of(address)
        )
    ]
    return min(willing, key=lambda other: not other.interface.holds(address), default=None)


def one_way(unit: UnitState, address: IPv4Address, device: str = "") -> Path | None:
    hops: list[tuple[Station, Station]] = []
    while not (address.is_loopback or unit.kernel.holder_of(address)):
        chosen = unit.kernel.route_to(address, "" if hops else device)
        if (
            not chosen
            or len(hops) > MAX_HOPS
            or (hops and not unit.kernel.forwards(hops[-1][1].interface, chosen[0]))
        ):
            return None
        near = Station(unit, chosen[0])
        far = _answers_arp(near, chosen[1].via or address)
        if not far:
            return None
        hops.append((near, far))
        unit = far.unit
    return Path(unit, tuple(hops))


def _source_for(unit: UnitState, address: IPv4Address) -> IPv4Address | None:
    if address.is_loopback or unit.kernel.holder_of(address):
        return address
    chosen = unit.kernel.route_to(address)
    if not chosen:
        return None
    return chosen[1].source or next((own.ip for own in chosen[0].addresses), None)


def round_trip(
    unit: UnitState, address: IPv4Address, source: IPv4Address | None = None, device: str = ""
) -> Path | None:
    """Return the way there, if the answer also finds its way back."""
    source = source or _source_for(unit, address)
    there = one_way(unit, address, device)
    back = one_way(there.target, source) if there and source else None
    return there if back and back.target is unit else None


def answers_ping(unit: UnitState, source: str, target: str, size: int) -> bool:
    """Say whether a packet of this size gets an answer. With no source, the route chooses one."""
    path = round_trip(unit, IPv4Address(target), IPv4Address(source) if source else None)
    return path is not None and size <= path.mtu


def reach(
    unit: UnitState, host: str, port: int = 0, source: IPv4Address | None = None
) -> Path | None:
    """Return the way of a TCP connection to an address as it was typed."""
    try:
        path = round_trip(
            unit, IPv4Address("127.0.0.1" if host in ("localhost", "0.0.0.0") else host), source
        )
    except ValueError:
        return None
    if path and path.hops and port != 22:
        ends = path.hops[0][0], path.hops[-1][1]
        if any(end.unit.kernel.firewalled and end.interface.function for end in ends):
            return None
    return path
