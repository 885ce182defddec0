"""Tells units apart without root, by the factory MAC addresses of their ports.

Units from one disk image share their host keys and machine id, and only root may read the serial
number.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import Any

from cluster.nodes.facts.network import ip
from cluster.nodes.facts.raw import Raw, Request

HOSTNAME = "/proc/sys/kernel/hostname"
REQUEST = Request(
    files=(HOSTNAME, "/sys/class/net/*/address"), commands={"addresses": ["ip", "-j", "address"]}
)

# A USB adapter (enx, wlx) can move to another unit. A bridge's address follows from the machine id.
_BUILT_IN = re.compile(r"(en|wl)[^x.][^.]*|eth\d+")
_MAC = re.compile(r"(?!00:00:00:00:00:00)([0-9a-f]{2}:){5}[0-9a-f]{2}")


@dataclass(frozen=True)
class Hardware:
    macs: frozenset[str] = frozenset()  # empty while unknown
    # Where the unit itself holds the address that the panel dials. Both are empty for a name or a
    # tunnel.
    lan: IPv4Network | None = None
    lan_port: str = ""

    def contradicts(self, other: "Hardware") -> bool:
        """Return whether `other` has none of this unit's ports.

        One port in common is enough, since the ConnectX-7 comes and goes.
        """
        return bool(self.macs) and not self.macs & other.macs

    def updated(self, seen: "Hardware") -> "Hardware":
        return Hardware(self.macs | seen.macs, seen.lan, seen.lan_port)

    def to_json(self) -> dict[str, Any]:
        return {"macs": sorted(self.macs), "lan": str(self.lan or ""), "lan_port": self.lan_port}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Hardware":
        lan = IPv4Network(data["lan"]) if data.get("lan") else None
        return cls(frozenset(data.get("macs", ())), lan, data.get("lan_port", ""))


def parse_hardware(raw: Raw, dialled: str) -> Hardware:
    """Parse the answer to `REQUEST`. The panel reached the unit at the address `dialled`."""
    macs = {
        path.split("/")[-2]: raw.text(path)
        for path in raw.files
        if re.fullmatch("/sys/class/net/.*/address", path)
    }
    lan, lan_port = None, ""
    with suppress(ValueError, LookupError, TypeError):
        listing = raw.stdout("addresses") or ""
        for name, interface in ip.parse_interfaces(listing).items():
            macs[name] = interface.mac
            for address in interface.routable:
                if str(address.ip) == dialled and not address.is_loopback:
                    lan = address.network
                    lan_port = name
        # NetworkManager may give a port a random address. Then `ip` also shows the permanent one.
        macs |= {
            row["ifname"]: str(row["permaddr"]) for row in json.loads(listing) if "permaddr" in row
        }
    own = frozenset(
        mac for name, mac in macs.items() if _BUILT_IN.fullmatch(name) and _MAC.fullmatch(mac)
    )
    return Hardware(own, lan, lan_port)
