"""Parses an interface's flow control settings: PFC and DSCP from `dcb`, and ECN from sysfs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw, Request

ECN_ROLES = ("roce_np", "roce_rp")  # to answer a mark with a CNP, and to slow down for one


class Qos(NamedTuple):
    pfc: frozenset[int]  # the priorities that pause
    dscp: dict[int, int]  # to priority; empty while the card does not trust DSCP

    def lossless_priority(self, dscp: int) -> int | None:
        """Return the priority that such packets travel on, if it pauses.

        A DSCP that is not listed follows the card's own map.
        """
        priority = self.dscp.get(dscp, dscp >> 3) if self.dscp else 0
        return priority if priority in self.pfc else None


def ecn_path(interface: str, role: str, priority: int | str) -> str:
    """Return the path of an ECN setting, which only NVIDIA's own driver has.

    With the kernel's driver the firmware's default holds, which is on.
    """
    return f"/sys/class/net/{interface}/ecn/{role}/enable/{priority}"


def pfc_request(interfaces: Iterable[str]) -> Request:
    return Request(
        commands={f"dcb pfc {name}": ["dcb", "pfc", "show", "dev", name] for name in interfaces}
    )


def detail_request(interfaces: Iterable[str]) -> Request:
    files, commands = [], {}
    for name in interfaces:
        files.append(ecn_path(name, "roce_?p", "?"))
        commands[f"dcb app {name}"] = ["dcb", "-N", "app", "show", "dev", name]
        commands[f"ethtool -a {name}"] = ["ethtool", "-a", name]
    return Request(tuple(files), commands=commands)


def _pairs(text: str | None, heading: str) -> list[tuple[str, str]]:
    lines = (line for line in (text or "").splitlines() if line.startswith(f"{heading} "))
    return [pair for line in lines for pair in re.findall(r" (\d{1,2}):(\w{1,3})\b", line)]


def parse_qos(raw: Raw, interface: str) -> Qos | None:
    switches = _pairs(raw.stdout(f"dcb pfc {interface}"), "prio-pfc")
    if not switches:
        return None
    mapped = _pairs(raw.stdout(f"dcb app {interface}"), "dscp-prio")
    pausing = frozenset(int(priority) for priority, state in switches if state == "on")
    return Qos(
        pausing, {int(dscp): int(priority) for dscp, priority in mapped if priority.isdecimal()}
    )


def ecn_switches(raw: Raw, interface: str, priority: int) -> dict[str, bool]:
    """Return whether ECN is on, by role. Empty if the driver does not show it."""
    values = {role: raw.number(ecn_path(interface, role, priority)) for role in ECN_ROLES}
    return {role: bool(value) for role, value in values.items() if value is not None}


def global_pause(raw: Raw, interface: str) -> list[str]:
    """Return the directions, "rx" and "tx", in which the whole port pauses."""
    report = raw.stdout(f"ethtool -a {interface}") or ""
    return [direction.lower() for direction in re.findall(r"(?m)^([RT]X):\s+on$", report)]
