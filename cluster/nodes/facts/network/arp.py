"""Parses the kernel's ARP table, and its settings for answering ARP."""

import re
from contextlib import suppress
from ipaddress import IPv4Address
from typing import NamedTuple

from cluster.nodes.facts.network.ip import Route
from cluster.nodes.facts.raw import Raw, Request

TABLE = "/proc/net/arp"
TABLE_REQUEST = Request(files=(TABLE,))
REQUEST = TABLE_REQUEST | Request(files=("/proc/sys/net/ipv4/conf/*/arp_[iaf][gni]*",))

_RESOLVED_ROW = re.compile(r"^([\d.]+) +0x1 +0x[26] +(\S+) +\S+ +(\S+)$", re.MULTILINE)


class Neighbour(NamedTuple):
    address: IPv4Address
    mac: str
    device: str


def parse_table(text: str) -> list[Neighbour]:
    """Return the entries that have a MAC."""
    entries = []
    for address, mac, device in _RESOLVED_ROW.findall(text):
        with suppress(ValueError):
            entries.append(Neighbour(IPv4Address(address), mac.lower(), device))
    return entries


def neighbours(raw: Raw) -> list[Neighbour]:
    return parse_table(raw.text(TABLE))


def has_resolved(raw: Raw, route: Route) -> bool:
    """Return whether the table has a MAC for the route's gateway."""
    return any(
        (entry.address, entry.device) == (route.via, route.device) for entry in neighbours(raw)
    )


def setting(raw: Raw, interface: str, name: str) -> int:
    """Return the effective value: the larger of the interface's own and that of `all`."""
    return max(
        raw.number(f"/proc/sys/net/ipv4/conf/{scope}/{name}") or 0 for scope in ("all", interface)
    )


def answers_for_others(raw: Raw, interface: str) -> bool:
    """Return whether it answers ARP for the node's other interfaces, as is Linux's default."""
    return not (setting(raw, interface, "arp_ignore") or setting(raw, interface, "arp_filter"))
