"""Reads the interfaces and routes that the kernel has now, with `ip`."""

import json
from typing import Any

from .host import Host

Row = dict[str, Any]


def _rows(host: Host, *words: str) -> list[Row]:
    ran = host.run(["ip", "-j", *words])
    if ran.code:
        raise RuntimeError(f"ip {' '.join(words)}: {ran.err.strip()}")
    return [row for row in json.loads(ran.out or "[]") if row]


def interfaces(host: Host) -> dict[str, Row]:
    return {row["ifname"]: row for row in _rows(host, "address")}


def fixed_addresses(interface: Row) -> list[str]:
    """Return the IPv4 addresses, less leases and link-local ones, which come and go."""
    return sorted(
        f"{entry['local']}/{entry['prefixlen']}"
        for entry in interface["addr_info"]
        if entry["family"] == "inet"
        and not entry.get("dynamic")
        and not entry["local"].startswith("169.254.")
    )


def has_lease(interface: Row) -> bool:
    return any(
        entry["family"] == "inet" and entry.get("dynamic") for entry in interface["addr_info"]
    )


def fixed_routes(host: Host) -> dict[str, list[list[str]]]:
    """Return the static routes by interface, each as the words of `ip route`."""
    options = {"via": "gateway", "src": "prefsrc", "metric": "metric", "proto": "protocol"}
    routes: dict[str, list[list[str]]] = {}
    for row in _rows(host, "-4", "route"):
        if "dev" in row and row.get("protocol") not in ("kernel", "dhcp"):
            words = (
                word
                for name, key in options.items()
                if key in row
                for word in (name, str(row[key]))
            )
            routes.setdefault(row["dev"], []).append([row["dst"], *words])
    return routes
