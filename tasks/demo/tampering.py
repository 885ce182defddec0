"""Changes a unit's cables and netplan files for a fault, and remembers how to undo that."""

from dataclasses import asdict, dataclass
from typing import Any

import yaml

from cluster.results import Problem
from tasks.demo.hardware import Cable
from tasks.demo.network import hotplug, renderers
from tasks.demo.state.kernel import Interface
from tasks.demo.state.lab import UnitState
from tasks.demo.unit import Unit


@dataclass
class Spot:
    """Where a fault goes in."""

    unit: Unit
    memo: dict[str, Any]  # kept with the unit until the fault is cleared

    @property
    def port(self) -> int:
        return int(self.memo["port"])

    @property
    def halves(self) -> list[Interface]:
        return self.unit.kernel.halves(self.port)

    def edit(self, unit: UnitState, interface: Interface, **settings: object) -> None:
        """Change the interface's netplan settings and apply them. None removes one."""
        for key, value in settings.items():
            change = _set(unit, interface.definition, key, value)
            if change:
                self.memo.setdefault("edits", []).append(
                    [unit.name, interface.definition, key, value, *change]
                )

    def undo_edits(self) -> None:
        """Undo each edit that still stands, one by one, since other faults may share the file."""
        for name, definition, key, value, path, old in reversed(self.memo.get("edits", [])):
            unit = self.unit.lab.units[name]
            stanza = _stanza(yaml.safe_load(unit.read(path) or ""), definition)
            if stanza is not None and stanza.get(key) == value:
                _set(unit, definition, key, old)


def _stanza(document: Any, definition: str) -> Any:
    ethernets = (document or {}).get("network", {}).get("ethernets") or {}
    return ethernets.get(definition)


def _set(unit: UnitState, definition: str, key: str, value: object) -> tuple[str, object] | None:
    """Set a key in the first file with that definition. Return the file and the old value."""
    for path in unit.disk.glob("/etc/netplan/*.yaml"):
        document = yaml.safe_load(unit.read(path) or "")
        stanza = _stanza(document, definition)
        if stanza is not None:
            old = stanza.pop(key, None)
            if value is not None:
                stanza[key] = value
            unit.write(path, yaml.safe_dump(document, sort_keys=False))
            if unit.running:
                unit.kernel.netplan = renderers.generate(unit.disk)
                for interface in unit.kernel.interfaces.values():
                    if interface.definition == definition:
                        renderers.configure(unit, interface, definition)
            return path, old
    return None


def locate(unit: Unit, needs: str) -> Spot:
    if not unit.running:
        raise Problem("demo.fault", f"{unit.name} is switched off.", "Restore its power first.")
    cabled = [port for port in (0, 1) if unit.cable(port)]
    if needs and not cabled:
        raise Problem(
            "demo.fault", f"{unit.name} has no cable.", "Choose another unit or another fault."
        )
    spot = Spot(unit, {"port": next(iter(cabled), 0)})
    if needs == "addresses":
        ends = link_of(spot)
        if len(ends) < 2 or not all(half.addresses for _, halves in ends for half in halves):
            summary = f"That fault needs addresses at both ends of {unit.name}'s Port {spot.port}."
            raise Problem(
                "demo.fault", summary, "Apply the network plan, or clear the other faults, first."
            )
    return spot


def _ends(unit: UnitState, port: int) -> list[tuple[UnitState, int]]:
    cable = unit.cable(port)
    return unit.lab.ports_on(unit.lab.segment_of(cable)) if cable else []


def link_of(spot: Spot) -> list[tuple[UnitState, list[Interface]]]:
    """Return each running unit on the spot's cable or switch, with its two halves there."""
    ends = _ends(spot.unit, spot.port)
    return [(unit, unit.kernel.halves(port)) for unit, port in ends if unit.running]


def cabled_with(unit: UnitState) -> list[UnitState]:
    """Return the unit, and all that can be reached from it over cables."""
    units = [unit]
    for near in units:  # it grows while it is read
        for far, _ in _ends(near, 0) + _ends(near, 1):
            if far not in units:
                units.append(far)
    return units


def _take_out(spot: Spot, ports: list[int]) -> list[Cable]:
    cables = [cable for port in ports if (cable := spot.unit.cable(port))]
    spot.memo["cables"] = [asdict(cable) for cable in cables]
    for cable in cables:
        spot.unit.lab.cables.remove(cable)
    hotplug.notice_cables(spot.unit.lab)
    return cables


def pull_cable(spot: Spot) -> None:
    _take_out(spot, [spot.port])


def swap_ports(spot: Spot) -> None:
    name = spot.unit.name
    other = {f"{name}:0": f"{name}:1", f"{name}:1": f"{name}:0"}
    for cable in _take_out(spot, [0, 1]):
        cable.ends = [other.get(end, end) for end in cable.ends]
        spot.unit.lab.cables.append(cable)
    hotplug.notice_cables(spot.unit.lab)


def restore_cables(spot: Spot) -> None:
    """Put the cables back, in place of any in their ports.

    Unlike on real units, this throttles nothing.
    """
    lab = spot.unit.lab
    cables = [Cable(**cable) for cable in spot.memo["cables"]]
    ends = {end for cable in cables for end in cable.ends}
    serials = {cable.serial for cable in cables}
    lab.cables = [
        cable
        for cable in lab.cables
        if not ends.intersection(cable.ends) and cable.serial not in serials
    ]
    hotplug.notice_cables(lab)
    lab.cables += cables
    hotplug.notice_cables(lab)
