"""Parses `ip address`, `ip link` and `ip route` as people paste them: plain, or with -br."""

import re
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from cluster.nodes.facts.network.ip import Interface, Route, valid_addresses

LONG = r"^\d+: ([\w.-]+)(?:@\S+)?: <([A-Z_,-]*)> mtu (\d+)"
BRIEF = r"^([\w.-]+)(?:@\S+)? (UP|DOWN|UNKNOWN|LOWERLAYERDOWN|DORMANT)(?=$| [0-9a-f]*[:.]| <)"
ROUTE = r"^(default|\d{1,3}(?:\.\d{1,3}){3}(?:/\d\d?)?) (?:via (\S+) )?dev (\S+)"
_MAC = r"(?<![\w:])[0-9a-f]{2}(?::[0-9a-f]{2}){5}(?![\w:/])"


def parse_interfaces(text: str) -> list[Interface]:
    """Return the interfaces. The MTU is 0 where it was not printed."""
    interfaces: list[Interface] = []
    for line in text.split("\n"):
        long = re.match(LONG, line)
        brief = re.match(BRIEF, line)
        if long:
            flags = long[2].split(",")
            master = line.partition(" master ")[2].partition(" ")[0]
            interfaces.append(
                Interface(long[1], "", int(long[3]), "UP" in flags, "LOWER_UP" in flags, (), master)
            )
        elif brief:
            mac = re.search(_MAC, line)
            enabled = "<" not in line or bool(re.search(r"[<,]UP[,>]", line))
            carrier = brief[2] in ("UP", "UNKNOWN")
            interfaces.append(
                Interface(brief[1], mac[0] if mac else "", 0, enabled, carrier, _addresses(line))
            )
        elif interfaces and line.startswith("inet ") and len(interfaces[-1].addresses) < 100:
            addresses = interfaces[-1].addresses + _addresses(line)
            interfaces[-1] = replace(interfaces[-1], addresses=addresses)
        elif interfaces and line.startswith("link/ether "):
            interfaces[-1] = replace(interfaces[-1], mac=line.split()[1])
    return interfaces


def _addresses(line: str) -> tuple[IPv4Interface, ...]:
    return valid_addresses(re.findall(r"(?<= )[\d.]{7,15}/\d\d?\b", line))


def parse_routes(text: str) -> list[tuple[Route, bool]]:
    """Return each IPv4 route, and whether its interface has a carrier."""
    routes = []
    for to, via, device, rest in re.findall(f"{ROUTE}(.*)", text, re.MULTILINE):
        metric = re.search(r" metric (\d+)", rest)
        with suppress(ValueError):
            network = IPv4Network("0.0.0.0/0" if to == "default" else to, strict=False)
            route = Route(
                network, device, IPv4Address(via) if via else None, int(metric[1]) if metric else 0
            )
            routes.append((route, "linkdown" not in rest))
    return routes
