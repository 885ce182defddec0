"""`Switching`: which switch port each node is plugged into, and the links between switches.

The wiring cannot tell this: to the nodes, joined switches look like one.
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
    seats: dict[End, Socket] = field(default_factory=dict)  # the switch port of each node port
    links: tuple[Trunk, ...] = ()

    def switch_of(self, end: End) -> str:
        """Return the name of the switch that the port is plugged into, if that is known."""
        return self.seats[end].switch if end in self.seats else ""

    def ends_on(self, switch: str) -> list[End]:
        return [end for end, port in self.seats.items() if port.switch == switch]

    def ports_of(self, switch: str) -> dict[str, End | Socket]:
        """Return the switch's ports in use, each with what is at the cable's other end."""
        cables: list[tuple[Socket, End | Socket]] = [
            (port, end) for end, port in self.seats.items()
        ]
        cables += [pair for a, b in self.links for pair in ((a, b), (b, a))]
        return {at.port: other for at, other in cables if at.switch == switch and at.port}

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
    """Count the nodes that so many CRS812s have 200G ports for. A link between them takes two."""
    return len(crs812.PORTS) * count - 2 * max(links, count - 1)


def standard_switching(ends: Sequence[End], count: int = 1) -> Switching:
    """Spread the ports over one or two switches.

    They are CRS812s while those have room (6 nodes, or 5 each), or else any make with ports
    numbered from 1.
    """
    per_switch = -(-len(ends) // count)
    ports: Sequence[str] = [port for port in crs812.PORTS if count == 1 or port != crs812.LINK_PORT]
    model: Model = "crs812" if per_switch <= len(ports) else "other"
    link_port = crs812.LINK_PORT
    if model == "other":
        ports = [str(number) for number in range(1, per_switch + 1)]
        link_port = str(per_switch + 1)
    elif count == 2:  # whole breakouts on the first switch: six nodes need three that way, not four
        per_switch += per_switch % 2 if len(ends) > 2 and per_switch < len(crs812.LEGS) else 0
    switches = tuple(Switch(f"switch{number}", model) for number in range(1, count + 1))
    seats = {
        end: Socket(switches[index // per_switch].name, ports[index % per_switch])
        for index, end in enumerate(ends)
    }
    link_ends = [Socket(switch.name, link_port) for switch in switches]
    return Switching(switches, seats, tuple(map(Trunk, link_ends, link_ends[1:])))
