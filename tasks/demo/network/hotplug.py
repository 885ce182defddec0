"""Simulates what a unit's driver and netplan do when a cable is plugged in or pulled."""

import re

from tasks.demo.hardware import FUNCTIONS, Function
from tasks.demo.network import renderers, wires
from tasks.demo.state.disk import matching
from tasks.demo.state.kernel import Interface
from tasks.demo.state.lab import LabState, UnitState
from tasks.demo.state.switch_network import Network


def notice_cables(lab: LabState) -> None:
    """Bring every link up to date, after a cable, a switch's setting or the power has changed."""
    lab.network = Network(lab.switches, lab.cables, lab.trunks)
    for unit in lab.units.values():
        if unit.running:
            _update_links(unit)


def _update_links(unit: UnitState) -> None:
    has_nic = unit.spec.gb10 and (not unit.spec.hides_nic or unit.cable(0) or unit.cable(1))
    for index, function in enumerate(FUNCTIONS, 3):
        if has_nic and function.netdev not in unit.kernel.interfaces:
            add_interface(unit, function.netdev, index, function)
        interface = unit.kernel.interfaces.get(function.netdev)
        if interface and interface.linked != wires.is_linked(unit, function.port):
            interface.linked = not interface.linked
            interface.link_downs += not interface.linked
            if interface.up:
                renderers.configure(unit, interface, renderers.choose(unit.kernel, interface))


def add_interface(unit: UnitState, name: str, index: int, function: Function | None) -> None:
    """Add and configure an interface. Without a function it is the LAN port, which has a link."""
    mac = f"02:5a:10:00:{unit.number:02x}:{index:02x}"
    interface = Interface(name, index, mac, function, linked=not function)
    unit.kernel.interfaces[name] = interface
    # networkd leaves an interface down unless a file names it.
    interface.up = "NetworkManager" in unit.kernel.managers
    apply_sysctl(unit, f"/{name}/")
    renderers.configure(unit, interface, renderers.choose(unit.kernel, interface))


def apply_sysctl(unit: UnitState, only_within: str) -> None:
    tunables = unit.kernel.tunables()
    for file in unit.disk.glob("/etc/sysctl.d/*.conf"):
        text = unit.disk.read(file) or ""
        for name, value in re.findall(r"^\s*-?([\w.*/]+)\s*=\s*(\S+)", text, re.MULTILINE):
            for path in matching(f"/proc/sys/{name.replace('.', '/')}", tunables):
                if only_within in path:
                    table, key = tunables[path]
                    table[key] = value
