"""Which node's port is on which port of which switch, and which links join the switches.

The cable graph cannot tell: to the nodes, joined switches are one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cluster.network.switches import crs812
from cluster.network.wiring import End, Socket, Trunk

Model = Literal["crs812", "other"]

MODELS: dict[Model, str] = {"crs812": crs812.TITLE, "other": "Another switch"}


class Switch(NamedTuple):
    name: str
    model: Model = "crs812"


@dataclass(frozen=True)
class Switching:
    switches: tuple[Switch, ...] = ()
    seats: dict[End, Socket] = field(default_factory=dict)
    links: tuple[Trunk, ...] = ()

    def switch_of(self, end: End) -> str:
        """Empty if it is on none, or nobody knows."""
        return self.seats[end].switch if end in self.seats else ""

    def ends_on(self, switch: str) -> list[End]:
        return [end for end, port in self.seats.items() if port.switch == switch]

    def ports_of(self, switch: str) -> dict[str, End | Socket]:
        """Its ports that carry the fabric, each with what is at the cable's other end."""
        cables: list[tuple[Socket, End | Socket]] = [
            (port, end) for end, port in self.seats.items()
        ]
        cables += [pair for a, b in self.links for pair in ((a, b), (b, a))]
        return {at.port: other for at, other in cables if at.switch == switch and at.port}

    def crossings(self, source: End, target: End) -> tuple[tuple[str, str], ...]:
        """Each (from, to) step between switches that a packet takes. None on one switch, or where that is unknown."""
        ways: dict[str, tuple[tuple[str, str], ...]] = {self.switch_of(source): ()}
        steps = [
            pair for a, b in self.links for pair in ((a.switch, b.switch), (b.switch, a.switch))
        ]
        for _ in self.links:
            for here, there in steps:
                if here in ways and there not in ways:
                    ways[there] = (*ways[here], (here, there))
        return ways.get(self.switch_of(target), ())

    def to_json(self) -> dict[str, Any]:
        return {
            "switches": [switch._asdict() for switch in self.switches],
            "seats": {end.key: list(port) for end, port in self.seats.items()},
            "links": [[list(a), list(b)] for a, b in self.links],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Switching":
        return cls(
            tuple(Switch(switch["name"], switch["model"]) for switch in data["switches"]),
            {End.from_key(key): Socket(*port) for key, port in data["seats"].items()},
            tuple(Trunk(Socket(*a), Socket(*b)) for a, b in data["links"]),
        )


def units_served(count: int, links: int = 0) -> int:
    """Count the units that so many CRS812s have 200G ports for. Each link between them takes two ports."""
    return len(crs812.PORTS) * count - 2 * max(links, count - 1)


def standard_switching(ends: Sequence[End], count: int = 1) -> Switching:
    """On one or two switches: CRS812s while they have room (6, or 5 each), else any with ports numbered from 1."""
    each = -(-len(ends) // count)
    ports: Sequence[str] = [port for port in crs812.PORTS if count == 1 or port != crs812.LINK_PORT]
    model: Model = "crs812" if each <= len(ports) else "other"
    joint = crs812.LINK_PORT
    if model == "other":
        ports, joint = [str(number) for number in range(1, each + 1)], str(each + 1)
    elif count == 2:  # whole breakouts on the first switch: six nodes need three that way, not four
        each += each % 2 if len(ends) > 2 and each < len(crs812.LEGS) else 0
    switches = tuple(Switch(f"switch{number}", model) for number in range(1, count + 1))
    seats = {
        end: Socket(switches[index // each].name, ports[index % each])
        for index, end in enumerate(ends)
    }
    joints = [Socket(switch.name, joint) for switch in switches]
    return Switching(switches, seats, tuple(map(Trunk, joints, joints[1:])))
