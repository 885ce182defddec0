"""`Design`: a cluster as a plan or a cluster file describes it. It holds no secret."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from cluster.network.plan import Plan
from cluster.network.switches.switching import Switching
from cluster.network.wiring import Cable, End, Half, Wiring
from cluster.nodes.host_lists import Host


class Unit(NamedTuple):
    """One unit of a design. All but its name may be unknown."""

    name: str
    address: str = ""
    port: int = 22
    user: str = ""
    host_key: str = ""
    notes: str = ""

    @property
    def host(self) -> str:
        """Return its login as `patchbay add` takes it."""
        place = Host(self.address, port=None if self.port == 22 else self.port)
        return f"{self.user}@{place}" if self.user else str(place)


class SwitchLogin(NamedTuple):
    address: str = ""
    port: int = 443
    user: str = ""
    certificate: str = ""


@dataclass(frozen=True)
class Design:
    units: tuple[Unit, ...]
    cables: tuple[Cable, ...] = ()
    switching: Switching = field(default_factory=Switching)
    plan: Plan | None = None
    name: str = ""
    description: str = ""
    logins: Mapping[str, SwitchLogin] = field(default_factory=dict)  # by switch
    cable_notes: Mapping[End, str] = field(default_factory=dict)  # by one of the cable's ends

    @property
    def wiring(self) -> Wiring:
        names = tuple(unit.name for unit in self.units)
        return Wiring(names, self.cables).with_sockets(self.switching.seats, self.switching.links)

    def notes_on(self, cable: Cable) -> str:
        return next((self.cable_notes[end] for end in cable.ends if end in self.cable_notes), "")

    def renamed(self, names: Mapping[str, str]) -> "Design":
        """Return the design with these units renamed. Routes are dropped, to be computed again."""

        def moved(end: End) -> End:
            return End(names.get(end.node, end.node), end.port)

        plan = self.plan
        if plan:
            addresses = {
                Half(*moved(half.end), half.side): address
                for half, address in plan.addresses.items()
            }
            plan = Plan(addresses, plan.mtu, plan.origin)
        return replace(
            self,
            units=tuple(unit._replace(name=names.get(unit.name, unit.name)) for unit in self.units),
            cables=tuple(
                Cable(moved(cable.a), cable.b and moved(cable.b), cable.switch)
                for cable in self.cables
            ),
            switching=replace(
                self.switching,
                seats={moved(end): socket for end, socket in self.switching.seats.items()},
            ),
            plan=plan,
            cable_notes={moved(end): notes for end, notes in self.cable_notes.items()},
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": self.description,
            "units": [unit._asdict() for unit in self.units],
            "wiring": self.wiring.to_json(),
            "switching": self.switching.to_json(),
            "plan": self.plan and self.plan.to_json(),
            "logins": {name: login._asdict() for name, login in self.logins.items()},
            "cable_notes": {end.key: notes for end, notes in self.cable_notes.items()},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Design":
        return cls(
            tuple(Unit(**unit) for unit in data["units"]),
            Wiring.from_json(data["wiring"]).cables,
            Switching.from_json(data["switching"]),
            Plan.from_json(data["plan"]) if data["plan"] else None,
            data["name"],
            data["description"],
            {name: SwitchLogin(**login) for name, login in data["logins"].items()},
            {End.from_key(key): notes for key, notes in data["cable_notes"].items()},
        )
