"""Boots a unit: sets up its interfaces and starts its services, from what is on its disk."""

import re
import shlex
from contextlib import suppress
from ipaddress import IPv4Interface

from tasks.agent import guard
from tasks.demo.hardware import MANAGEMENT
from tasks.demo.host import SimulatedHost
from tasks.demo.network import hotplug, renderers
from tasks.demo.process import Exit
from tasks.demo.state.disk import ROOT
from tasks.demo.state.kernel import Interface, Kernel
from tasks.demo.state.lab import UnitState
from tasks.demo.tools import systemd, updates

ENABLED_UNITS = "/etc/systemd/system/multi-user.target.wants/*.service"


def start(unit: UnitState) -> None:
    kernel = unit.kernel = Kernel()
    kernel.log.append((0, f"Linux version {unit.software.kernel} (simulated)"))
    with suppress(ValueError):  # with a broken file netplan configures nothing, management included
        kernel.netplan = renderers.generate(unit.disk)
    kernel.managers = {definition["renderer"] for definition in kernel.netplan.values()}
    kernel.managers.add(unit.spec.renderer)
    own = [IPv4Interface("127.0.0.1/8")]
    kernel.interfaces["lo"] = Interface(
        "lo", 1, "00:00:00:00:00:00", mtu=65536, up=True, linked=True, addresses=own
    )
    hotplug.add_interface(unit, MANAGEMENT, 2, None)
    hotplug.apply_sysctl(unit, "/proc/sys/")
    hotplug.notice_cables(unit.lab)
    updates.start_firmware_manager(SimulatedHost(unit, ROOT))
    for path in unit.disk.glob(ENABLED_UNITS):
        service = dict(re.findall(r"^(\w+)=(.*)$", unit.disk.read(path) or "", re.MULTILINE))
        if "ExecStart" in service and unit.disk.find(service.get("ConditionPathExists", "/")):
            name = path.rpartition("/")[2].removesuffix(".service")
            host = SimulatedHost(unit, ROOT)
            argv = shlex.split(service["ExecStart"])
            if service.get("Type") == "oneshot" and guard.SCRIPT not in argv:
                with suppress(Exit):
                    systemd.start_oneshot(host, name)
            else:
                systemd.start_service(host, name, argv)
