"""Parses what a RouterOS switch reports, menu by menu. Every raw value is a string."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cluster.network.switches import crs812
from cluster.network.traffic_classes import PRIORITY
from cluster.results import Result

Row = dict[str, str]
Menus = dict[str, list[Row]]

RESOURCE = "system/resource"
SCHEDULER = "system/scheduler"
ETHERNET = "interface/ethernet"
MONITOR = "interface/ethernet/monitor"
BRIDGES = "interface/bridge"
MEMBERS = "interface/bridge/port"
VLANS = "interface/bridge/vlan"
HOSTS = "interface/bridge/host"
CHIPS = "interface/ethernet/switch"
QOS_PORTS = f"{CHIPS}/qos/port"
QOS_PROFILES = f"{CHIPS}/qos/profile"
QOS_MAPS = f"{CHIPS}/qos/map/ip"
QOS_QUEUES = f"{CHIPS}/qos/tx-manager/queue"
QOS_PFC = f"{CHIPS}/qos/priority-flow-control"

NEEDED = (RESOURCE, ETHERNET, BRIDGES, MEMBERS, VLANS, HOSTS)
# Old versions lack some of these.
OPTIONAL = (SCHEDULER, CHIPS, QOS_PORTS, QOS_PROFILES, QOS_MAPS, QOS_QUEUES, QOS_PFC)

ROCE_CLASS, DEFAULT_CLASS = PRIORITY, 1
_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}


def is_on(value: str | None) -> bool:
    return value in ("true", "yes")


def gbps(value: str) -> float:
    """Parse `200Gbps`, `100.0G` or a number of bits a second into Gb/s. Anything else is 0."""
    parts = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?)([kmg]?)(?:bps)?", value.lower())
    return float(parts[1]) * _PREFIXES[parts[2]] / 1e9 if parts else 0


def number(value: str) -> int:
    return int(value) if re.fullmatch(r"[0-9]{1,12}", value) else 0


@dataclass(frozen=True)
class Port:
    """One port's rows of the menus. A row is empty where the menu has none for it."""

    ethernet: Row
    link: Row
    member: Row
    qos: Row

    @property
    def name(self) -> str:
        """Return its factory name, which tells where it is on the switch."""
        return self.ethernet.get("default-name") or self.label

    @property
    def label(self) -> str:
        """Return its name as the owner may have set it. The other menus use this one."""
        return self.ethernet.get("name", "")

    @property
    def is_fast(self) -> bool:
        return self.name in crs812.PORTS

    @property
    def linked(self) -> bool:
        if self.link:
            return self.link.get("status") == "link-ok"
        return is_on(self.ethernet.get("running"))

    @property
    def gbps(self) -> float:
        return gbps(self.link.get("rate", ""))

    @property
    def fec(self) -> str:
        return self.link.get("fec", "")

    @property
    def has_cable(self) -> bool:
        return is_on(self.link.get("sfp-module-present"))

    @property
    def serial(self) -> str:
        return self.link.get("sfp-vendor-serial", "").strip()

    @property
    def l2mtu(self) -> int:
        return number(self.ethernet.get("l2mtu", ""))

    @property
    def bridge(self) -> str:
        return "" if is_on(self.member.get("disabled")) else self.member.get("bridge", "")

    @property
    def offloaded(self) -> bool:
        return is_on(self.member.get("hw-offload"))

    @property
    def role(self) -> str:
        """Return its role in RSTP: root, designated, alternate, backup or disabled."""
        return self.member.get("role", "").removesuffix("-port")

    @property
    def is_blocked(self) -> bool:
        return self.role in ("alternate", "backup")

    def shaper(self, queue: int) -> float:
        """Return the queue's rate limit in Gb/s, or 0 if it has none below the link's speed."""
        rate = gbps(self.qos.get(f"egress-rate-queue{queue}", ""))
        return rate if rate < crs812.GBPS else 0


class Lossless(NamedTuple):
    pfc: tuple[int, ...]  # the classes that the port both pauses and lets be paused
    ecn: bool  # on the queue of RoCE's class
    trusts_dscp: bool
    dscp: tuple[int, ...]  # the marks that lead into that class

    @property
    def is_on(self) -> bool:
        return ROCE_CLASS in self.pfc and self.trusts_dscp and bool(self.dscp)


@dataclass(frozen=True)
class SwitchFacts:
    name: str
    menus: Menus = field(default_factory=dict)
    trouble: Result | None = None  # why it could not be read

    def rows(self, menu: str) -> list[Row]:
        return self.menus.get(menu, [])

    def row(self, menu: str, where: Row) -> Row:
        return next((row for row in self.rows(menu) if where.items() <= row.items()), {})

    @property
    def board(self) -> str:
        return self.row(RESOURCE, {}).get("board-name", "")

    @property
    def version(self) -> str:
        return self.row(RESOURCE, {}).get("version", "").partition(" ")[0]

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"[0-9]{1,4}", self.version)[:2]))

    @cached_property
    def ports(self) -> dict[str, Port]:
        ports = (
            Port(
                row,
                self.row(MONITOR, {"name": row["name"]}),
                self.row(MEMBERS, {"interface": row["name"]}),
                self.row(QOS_PORTS, {"name": row["name"]}),
            )
            for row in self.rows(ETHERNET)
            if "name" in row
        )
        return {port.name: port for port in ports}

    @property
    def fast_ports(self) -> list[Port]:
        return [port for port in self.ports.values() if port.is_fast]

    @property
    def macs(self) -> set[str]:
        """Return the MACs of the switch's own bridges and ports."""
        return {
            row.get("mac-address", "").lower()
            for row in (*self.rows(BRIDGES), *self.rows(ETHERNET))
        } - {""}

    def hosts_at(self, port: Port) -> set[str]:
        """Return the MACs that the bridge has learnt on the port."""
        learnt = (row for row in self.rows(HOSTS) if not is_on(row.get("local")))
        there = (
            row for row in learnt if row.get("on-interface", row.get("interface")) == port.label
        )
        return {row.get("mac-address", "").lower() for row in there}

    def lacks_link(self, port: Port) -> bool:
        """Return whether the port has a cable and no link.

        A breakout port that negotiates can show a link that its node does not see.
        """
        doubtful = bool(crs812.breakout_number(port.name)) and is_on(
            port.ethernet.get("auto-negotiation")
        )
        return port.has_cable and (not port.linked or (doubtful and not self.hosts_at(port)))

    @property
    def main_bridge(self) -> str:
        """Return the bridge that the chip offloads, or else the one with most ports, if any."""
        names = [
            row.get("name", "") for row in self.rows(BRIDGES) if not is_on(row.get("disabled"))
        ]

        def weight(name: str) -> tuple[bool, int]:
            members = [port for port in self.ports.values() if port.bridge == name]
            return any(port.offloaded for port in members), len(members)

        return max(names, key=weight, default="")

    def marks_of(self, traffic_class: int, map_name: str | None = None) -> set[int]:
        """Return the DSCP values that lead into the class, in one map or in any."""
        profiles = {
            row.get("name")
            for row in self.rows(QOS_PROFILES)
            if row.get("traffic-class") == str(traffic_class)
        }
        return {
            mark
            for row in self.rows(QOS_MAPS)
            if row.get("profile") in profiles and map_name in (None, row.get("map", "default"))
            for mark in numbers(row.get("dscp", ""))
        }

    def lossless(self, port: str) -> Lossless:
        qos = self.ports[port].qos if port in self.ports else {}
        pause = self.row(QOS_PFC, {"name": qos.get("pfc", "")})
        both_ways = is_on(pause.get("rx")) and is_on(pause.get("tx"))
        queue = {"tx-manager": qos.get("tx-manager", "default"), "traffic-class": str(ROCE_CLASS)}
        return Lossless(
            numbers(pause.get("traffic-class", "")) if both_ways else (),
            is_on(self.row(QOS_QUEUES, queue).get("ecn")),
            qos.get("trust-l3") in ("trust", "keep"),
            tuple(sorted(self.marks_of(ROCE_CLASS, qos.get("map", "default")))),
        )


def numbers(text: str) -> tuple[int, ...]:
    """Parse a list such as `1,3-4`."""
    spans = re.findall(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", text)
    return tuple(n for first, last in spans for n in range(int(first), int(last or first) + 1))
