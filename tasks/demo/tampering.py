"""Meddles with a unit's cables and netplan files, and remembers how to put them back."""

from dataclasses import asdict, dataclass
from typing import Any

import yaml

from cluster.results import Problem
from tasks.demo import renderers
from tasks.demo.hardware import Cable
from tasks.demo.kernel import Interface
from tasks.demo.unit import Unit


def _halves(unit: Unit, port: int) -> list[Interface]:
    return [i for i in unit.kernel.interfaces.values() if i.function and i.function.port == port]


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
        return _halves(self.unit, self.port)

    def edit(self, unit: Unit, interface: Interface, **settings: object) -> None:
        """Changes the interface's netplan settings and applies them. None removes one."""
        for key, value in settings.items():
            change = _set(unit, interface.definition, key, value)
            if change:
                self.memo.setdefault("edits", []).append(
                    [unit.name, interface.definition, key, value, *change]
                )

    def undo_edits(self) -> None:
        """Setting by setting, since other faults may share the file. One that has been mended since is left."""
        for name, definition, key, value, path, old in reversed(self.memo.get("edits", [])):
            unit = self.unit.lab[name]
            stanza = _stanza(yaml.safe_load(unit.read(path) or ""), definition)
            if stanza is not None and stanza.get(key) == value:
                _set(unit, definition, key, old)


def _stanza(document: Any, definition: str) -> dict[str, Any] | None:
    stanza: dict[str, Any] | None = (
        (document or {}).get("network", {}).get("ethernets") or {}
    ).get(definition)
    return stanza


def _set(unit: Unit, definition: str, key: str, value: object) -> tuple[str, object] | None:
    """In the first file that defines it. Returns that file, and the value that it had."""
    for path in unit.disk.glob("/etc/netplan/*.yaml"):
        document = yaml.safe_load(unit.read(path) or "")
        stanza = _stanza(document, definition)
        if stanza is not None:
            old = stanza.pop(key, None)
            stanza |= {} if value is None else {key: value}
            unit.write(path, yaml.safe_dump(document, sort_keys=False))
            if unit.running:
                unit.kernel.netplan = renderers.generate(unit.disk)
                for interface in [
                    i for i in unit.kernel.interfaces.values() if i.definition == definition
                ]:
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


def _ends(unit: Unit, cable: Cable | None) -> list[tuple[Unit, int]]:
    cables = [
        other
        for other in unit.lab.cables
        if cable and (other is cable or other.switch == cable.switch != "")
    ]
    ends = (end.rpartition(":") for other in cables for end in other.ends)
    return [(unit.lab[name], int(port)) for name, _, port in ends]


def link_of(spot: Spot) -> list[tuple[Unit, list[Interface]]]:
    """Each running unit on the spot's cable or switch, with its two halves there."""
    return [
        (unit, _halves(unit, port))
        for unit, port in _ends(spot.unit, spot.unit.cable(spot.port))
        if unit.running
    ]


def cabled_with(unit: Unit) -> list[Unit]:
    found = [unit]
    for near in found:  # it grows while it is read
        for far, _ in (end for port in (0, 1) for end in _ends(near, near.cable(port))):
            if far not in found:
                found.append(far)
    return found


def _take_out(spot: Spot, ports: list[int]) -> list[Cable]:
    cables = [cable for port in ports if (cable := spot.unit.cable(port))]
    spot.memo["cables"] = [asdict(cable) for cable in cables]
    for cable in cables:
        spot.unit.lab.unplug(cable.ends[0])
    return cables


def pull_cable(spot: Spot) -> None:
    _take_out(spot, [spot.port])


def swap_ports(spot: Spot) -> None:
    name = spot.unit.name
    other = {f"{name}:0": f"{name}:1", f"{name}:1": f"{name}:0"}
    for cable in _take_out(spot, [0, 1]):
        cable.ends = [other.get(end, end) for end in cable.ends]
        spot.unit.lab.cables.append(cable)
    spot.unit.lab.notice_cables()


def restore_cables(spot: Spot) -> None:
    """Whatever is in their ports has to give way. Nothing is throttled, as it would be on real units."""
    lab, cables = spot.unit.lab, [Cable(**cable) for cable in spot.memo["cables"]]
    ends, serials = (
        {end for cable in cables for end in cable.ends},
        {cable.serial for cable in cables},
    )
    lab.cables = [
        cable
        for cable in lab.cables
        if not ends.intersection(cable.ends) and cable.serial not in serials
    ]
    lab.notice_cables()
    lab.cables += cables
    lab.notice_cables()
