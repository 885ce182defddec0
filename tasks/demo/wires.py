"""Who hears whom, and the way that a packet takes."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, NamedTuple

from tasks.demo.hardware import FULL_SPEED, MANAGEMENT, Cable
from tasks.demo.kernel import Interface
from tasks.demo.routeros.network import Crossing, Jack

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

MAX_HOPS = 16
PLAIN_MTU = 1500


class Station(NamedTuple):
    unit: "Unit"
    interface: Interface

    @property
    def cable(self) -> Cable | None:
        return self.unit.cable(self.interface.function.port) if self.interface.function else None


@dataclass(frozen=True)
class Path:
    target: "Unit"
    hops: tuple[tuple[Station, Station], ...] = ()

    @property
    def mtu(self) -> int:
        """The largest packet that arrives."""
        stations = [station for hop in self.hops for station in hop]
        limits = (
            PLAIN_MTU if s.cable and s.cable.drops_jumbo else s.interface.mtu for s in stations
        )
        return min((*limits, *(crossing(*hop).mtu for hop in self.hops)), default=65536)


def _way_across(unit: "Unit", near: Cable, far: Cable) -> Crossing | None:
    if near is far or not (near.jack and far.jack):
        return Crossing(switches=int(bool(near.switch) and near is not far))
    return unit.lab.network.crossing(Jack.of(near.jack), Jack.of(far.jack))


def crossing(sender: Station, receiver: Station) -> Crossing:
    """What the switches between two ports do to their traffic."""
    near, far = sender.cable, receiver.cable
    return (_way_across(sender.unit, near, far) if near and far else None) or Crossing()


def _jack_mbps(unit: "Unit", cable: Cable) -> int:
    return 1000 * unit.lab.network.speeds.get(Jack.of(cable.jack), 0) if cable.jack else FULL_SPEED


def _ports(unit: "Unit", cables: list[Cable]) -> list[tuple["Unit", int]]:
    ends = (end.rpartition(":") for cable in cables for end in cable.ends)
    return [(unit.lab.units[name], int(port)) for name, _, port in ends]


def is_linked(unit: "Unit", port: int) -> bool:
    cable = unit.cable(port)
    return bool(
        cable
        and _jack_mbps(unit, cable)
        and all(other.running for other, _ in _ports(unit, [cable]))
    )


def speed(unit: "Unit", port: int) -> int:
    """A link runs at the speed of its slower end."""
    cable = unit.cable(port)
    if not cable:
        return FULL_SPEED
    return min(
        _jack_mbps(unit, cable) or FULL_SPEED,
        *(other.faults.speed[at] for other, at in _ports(unit, [cable])),
    )


def neighbours(station: Station) -> list[Station]:
    """Every interface that hears this one's broadcasts, the other half of its own port included."""
    unit, interface = station
    if not interface.carrier:
        return []
    cable = station.cable
    if cable:
        cables = (
            [other for other in unit.lab.cables if other.switch == cable.switch]
            if cable.switch
            else [cable]
        )
        cables = [other for other in cables if _way_across(unit, cable, other)]
        found = [
            Station(other, candidate)
            for other, port in _ports(unit, cables)
            for candidate in other.kernel.interfaces.values()
            if candidate.function and candidate.function.port == port
        ]
    elif interface.name == MANAGEMENT:
        found = [
            Station(u, u.kernel.interfaces[MANAGEMENT])
            for u in unit.lab.units.values()
            if u.running
        ]
    else:
        found = []
    return [
        other for other in found if other.interface.carrier and other.interface is not interface
    ]


def _answers_arp(station: Station, address: IPv4Address) -> Station | None:
    """Unless arp_ignore is set, Linux answers on any interface for any of its addresses."""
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


def one_way(unit: "Unit", address: IPv4Address, device: str = "") -> Path | None:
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


def source_for(unit: "Unit", address: IPv4Address, device: str = "") -> IPv4Address | None:
    if address.is_loopback or unit.kernel.holder_of(address):
        return address
    chosen = unit.kernel.route_to(address, device)
    if not chosen:
        return None
    return chosen[1].source or next((own.ip for own in chosen[0].addresses), None)


def round_trip(
    unit: "Unit", address: IPv4Address, source: IPv4Address | None = None, device: str = ""
) -> Path | None:
    """The way there, if the answer also finds its way back."""
    source = source or source_for(unit, address, device)
    there = one_way(unit, address, device)
    back = one_way(there.target, source) if there and source else None
    return there if back and back.target is unit else None


def reach(unit: "Unit", host: str, port: int = 0, source: IPv4Address | None = None) -> Path | None:
    """The way of a TCP connection to an address as it was typed."""
    try:
        path = round_trip(
            unit, IPv4Address("127.0.0.1" if host in ("localhost", "0.0.0.0") else host), source
        )
    except ValueError:
        return None
    ends = [path.hops[0][0], path.hops[-1][1]] if path and path.hops and port != 22 else []
    return (
        None if any(end.unit.kernel.firewalled and end.interface.function for end in ends) else path
    )
