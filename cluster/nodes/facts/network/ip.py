"""Parses `ip -j address` and `ip -j route`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any, TypeVar

Row = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Interface:
    name: str
    mac: str
    mtu: int
    enabled: bool  # administratively up
    carrier: bool
    addresses: tuple[IPv4Interface, ...]
    master: str = ""  # the bond or bridge that holds it
    ipv6: tuple[str, ...] = field(default=(), compare=False)
    leases: tuple[IPv4Interface, ...] = ()  # those of its addresses that expire
    # The IPv6 addresses that a router gave it.
    advertised: tuple[str, ...] = field(default=(), compare=False)

    @property
    def routable(self) -> tuple[IPv4Interface, ...]:
        """Return its addresses, without the automatic 169.254 ones."""
        return tuple(address for address in self.addresses if not address.is_link_local)

    @property
    def fixed(self) -> tuple[IPv4Interface, ...]:
        """Return its routable addresses, without DHCP leases."""
        return tuple(address for address in self.routable if address not in self.leases)


@dataclass(frozen=True)
class Route:
    to: IPv4Network
    device: str
    via: IPv4Address | None = None
    metric: int = 0
    table: str = "main"

    @property
    def is_default(self) -> bool:
        return self.to.prefixlen == 0


def _get(row: Row, key: str, default: T) -> T:
    value = row.get(key, default)
    if type(value) is not type(default):
        raise ValueError(f"`{key}` is not a {type(default).__name__}")
    return value


def _objects(rows: object) -> list[Row]:
    if not isinstance(rows, list):
        raise ValueError("not a list")
    return [row for row in rows if isinstance(row, dict) and row]


def _rows(text: str) -> list[Row]:
    try:
        return _objects(json.loads(text))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def parse_interfaces(text: str) -> dict[str, Interface]:
    """Return the interfaces by name. Raise ValueError if the text is not such a listing."""
    return {interface.name: interface for interface in map(_interface, _rows(text))}


def _interface(row: Row) -> Interface:
    name = _get(row, "ifname", "")
    if not name:
        raise ValueError("an interface has no name")
    flags = _get(row, "flags", list[str]())
    entries = _objects(row.get("addr_info", []))
    ipv4 = [entry for entry in entries if entry.get("family") == "inet"]
    ipv6 = [entry for entry in entries if entry.get("family") == "inet6"]
    fixed = [entry for entry in ipv4 if not entry.get("dynamic")]
    leases = [entry for entry in ipv4 if entry.get("dynamic")]
    return Interface(
        name=name,
        mac=_get(row, "address", "").lower(),
        mtu=_get(row, "mtu", 0),
        enabled="UP" in flags,
        carrier="LOWER_UP" in flags,
        addresses=tuple(map(_address, fixed + leases)),
        master=_get(row, "master", ""),
        ipv6=tuple(_get(entry, "local", "") for entry in ipv6),
        leases=tuple(address for address in map(_address, leases) if not address.is_link_local),
        advertised=tuple(
            _get(entry, "local", "")
            for entry in ipv6
            if entry.get("dynamic") and entry.get("scope") == "global"
        ),
    )


def _address(entry: Row) -> IPv4Interface:
    return IPv4Interface((_get(entry, "local", ""), _get(entry, "prefixlen", -1)))


def parse_routes(text: str) -> tuple[Route, ...]:
    """Return the routes, without the kernel's entries for the node's own addresses.

    Raise ValueError if the text is not such a listing.
    """
    routes = []
    for row in _rows(text):
        if row.get("type") in ("local", "broadcast", "multicast"):
            continue
        destination = "0.0.0.0/0" if row.get("dst") == "default" else _get(row, "dst", "")
        routes += [
            Route(
                to=IPv4Network(destination, strict=False),
                device=_get(hop, "dev", ""),
                via=IPv4Address(_get(hop, "gateway", "")) if "gateway" in hop else None,
                metric=_get(row, "metric", 0),
                table=str(row.get("table", "main")),
            )
            for hop in _objects(row.get("nexthops") or [row])
        ]
    return tuple(routes)


def route_to(routes: tuple[Route, ...], address: IPv4Address) -> Route | None:
    """Return the main table's route to an address: the longest prefix, then the lowest metric."""
    matching = [route for route in routes if route.table == "main" and address in route.to]
    return min(matching, key=lambda route: (-route.to.prefixlen, route.metric), default=None)


def valid_addresses(texts: Iterable[str]) -> tuple[IPv4Interface, ...]:
    """Parse IPv4 addresses with their prefixes, and skip any other text."""
    addresses = []
    for text in texts:
        with suppress(ValueError):
            addresses.append(IPv4Interface(text.strip()))
    return tuple(addresses)
