"""Brings a unit up from nothing but its disk and its cables."""

import re
import shlex
from contextlib import suppress
from ipaddress import IPv4Interface
from typing import TYPE_CHECKING

from tasks.agent import guard
from tasks.demo import renderers, wires
from tasks.demo.disk import ROOT, matching
from tasks.demo.hardware import FUNCTIONS, MANAGEMENT
from tasks.demo.host import SimulatedHost
from tasks.demo.kernel import Interface, Kernel
from tasks.demo.process import Exit
from tasks.demo.tools import services, systemd, updates

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

ENABLED_UNITS = "/etc/systemd/system/multi-user.target.wants/*.service"


def start(unit: "Unit") -> None:
    kernel = unit.kernel = Kernel()
    kernel.log.append((0, f"Linux version {unit.software.kernel} (simulated)"))
    with suppress(ValueError):  # with a broken file netplan configures nothing, management included
        kernel.netplan = renderers.generate(unit.disk)
    kernel.managers = {
        unit.spec.renderer,
        *(definition["renderer"] for definition in kernel.netplan.values()),
    }
    own = [IPv4Interface("127.0.0.1/8")]
    kernel.interfaces["lo"] = Interface(
        "lo", 1, "00:00:00:00:00:00", mtu=65536, up=True, linked=True, addresses=own
    )
    _add(unit, Interface(MANAGEMENT, 2, _mac(unit, 2), linked=True))
    _apply_sysctl(unit, "/proc/sys/")
    unit.lab.notice_cables()
    updates.start_firmware_manager(SimulatedHost(unit, ROOT))
    for path in unit.disk.glob(ENABLED_UNITS):
        service = dict(re.findall(r"^(\w+)=(.*)$", unit.disk.read(path) or "", re.MULTILINE))
        if "ExecStart" in service and unit.disk.find(service.get("ConditionPathExists", "/")):
            name = path.rpartition("/")[2].removesuffix(".service")
            host, argv = SimulatedHost(unit, ROOT), shlex.split(service["ExecStart"])
            if service.get("Type") == "oneshot" and guard.SCRIPT not in argv:
                with suppress(Exit):
                    services.start(host, name)
            else:
                systemd.start_service(host, name, argv)


def notice_cables(unit: "Unit") -> None:
    """What the driver and the renderer do when a link comes or goes."""
    present = unit.spec.gb10 and (not unit.spec.hides_nic or unit.cable(0) or unit.cable(1))
    for index, function in enumerate(FUNCTIONS, 3):
        if present and function.netdev not in unit.kernel.interfaces:
            _add(unit, Interface(function.netdev, index, _mac(unit, index), function))
        interface = unit.kernel.interfaces.get(function.netdev)
        if interface and interface.linked != wires.is_linked(unit, function.port):
            interface.linked = not interface.linked
            interface.link_ups += interface.linked
            interface.link_downs += not interface.linked
            if interface.up:
                renderers.configure(unit, interface, renderers.choose(unit.kernel, interface))


def _mac(unit: "Unit", index: int) -> str:
    return f"02:5a:10:00:{unit.number:02x}:{index:02x}"


def _add(unit: "Unit", interface: Interface) -> None:
    unit.kernel.interfaces[interface.name] = interface
    interface.up = (
        "NetworkManager" in unit.kernel.managers
    )  # networkd leaves alone what no file names
    _apply_sysctl(unit, f"/{interface.name}/")
    renderers.configure(unit, interface, renderers.choose(unit.kernel, interface))


def _apply_sysctl(unit: "Unit", only_within: str) -> None:
    tunables = unit.kernel.tunables()
    for file in unit.disk.glob("/etc/sysctl.d/*.conf"):
        for name, value in re.findall(
            r"^\s*-?([\w.*/]+)\s*=\s*(\S+)", unit.disk.read(file) or "", re.MULTILINE
        ):
            for path in matching(f"/proc/sys/{name.replace('.', '/')}", tunables):
                if only_within in path:
                    table, key = tunables[path]
                    table[key] = value
