"""`ip -j address` and `ip -j route`."""

import json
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
    advertised: tuple[str, ...] = field(
        default=(), compare=False
    )  # the IPv6 ones that a router gave

    @property
    def routable(self) -> tuple[IPv4Interface, ...]:
        """Its addresses, less the 169.254 ones that appear by themselves."""
        return tuple(address for address in self.addresses if not address.is_link_local)

    @property
    def fixed(self) -> tuple[IPv4Interface, ...]:
        """Its routable addresses, less its leases."""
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
        raise ValueError(f"`{key}` is no {type(default).__name__}")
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
    """Like `parse_routes`, it raises ValueError for any other text."""
    return {interface.name: interface for interface in map(_interface, _rows(text))}


def _interface(row: Row) -> Interface:
    name = _get(row, "ifname", "")
    if not name:
        raise ValueError("an interface has no name")
    flags, entries = _get(row, "flags", list[str]()), _objects(row.get("addr_info", []))
    ipv4, ipv6 = (
        [entry for entry in entries if entry.get("family") == family]
        for family in ("inet", "inet6")
    )
    fixed, leases = [e for e in ipv4 if not e.get("dynamic")], [e for e in ipv4 if e.get("dynamic")]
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
            _get(e, "local", "") for e in ipv6 if e.get("dynamic") and e.get("scope") == "global"
        ),
    )


def _address(entry: Row) -> IPv4Interface:
    return IPv4Interface((_get(entry, "local", ""), _get(entry, "prefixlen", -1)))


def parse_routes(text: str) -> tuple[Route, ...]:
    """Routes that lead somewhere or block something; not the kernel's entries for its own addresses."""
    return tuple(
        Route(
            to=IPv4Network(
                "0.0.0.0/0" if row.get("dst") == "default" else _get(row, "dst", ""), strict=False
            ),
            device=_get(hop, "dev", ""),
            via=IPv4Address(_get(hop, "gateway", "")) if "gateway" in hop else None,
            metric=_get(row, "metric", 0),
            table=str(row.get("table", "main")),
        )
        for row in _rows(text)
        if row.get("type") not in ("local", "broadcast", "multicast")
        for hop in _objects(row.get("nexthops") or [row])
    )


def route_to(routes: tuple[Route, ...], address: IPv4Address) -> Route | None:
    """The main table's choice: the longest prefix, then the lowest metric."""
    matching = [route for route in routes if route.table == "main" and address in route.to]
    return min(matching, key=lambda route: (-route.to.prefixlen, route.metric), default=None)
