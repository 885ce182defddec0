"""Picks the versions and settings of a node that are compared between validations.

What changes by itself is left out, such as GID indexes, leases and counters.
"""

from collections.abc import Iterable

from cluster.network.wiring import PORTS
from cluster.nodes.facts.identity import parse_identity
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.text import listed

# By label; what could not be read is absent, and so never counts as a change.
Traits = dict[str, str]

OPTIONS = "kernel options"
DRIVER = "driver"
VERSION_FILES = (
    "/proc/sys/kernel/osrelease",
    "/proc/cmdline",
    "/etc/os-release",
    "/etc/dgx-release",
    "/sys/class/dmi/id/bios_version",
    "/sys/class/infiniband/*/fw_ver",
)
REQUEST = Request(files=(*VERSION_FILES, "/sys/class/net/*/device/current_link_width"))


def versions(raw: Raw) -> Traits:
    """Return the node's versions. It needs only files, so that the watcher can ask often."""
    identity = parse_identity(raw)
    words = raw.text("/proc/cmdline").split()
    options = (word for word in words if not word.startswith(("BOOT_IMAGE=", "initrd=")))
    traits = {
        "kernel": identity.kernel,
        OPTIONS: " ".join(sorted(options)),
        "OS": identity.os,
        "BIOS": identity.bios,
        "NIC firmware": identity.nic_firmware,
    }
    return {label: value for label, value in traits.items() if value}


def traits_of(node: NodeFacts) -> Traits:
    traits = versions(node.raw) | {
        DRIVER: node.identity.driver or ("not answering" if "gpu" in node.raw.commands else ""),
        "ConnectX-7": "present" if node.functions else "absent",
    }
    for port in PORTS:
        halves = [function for function in node.functions.values() if function.port == port]
        if halves:
            for label, value in _port(node, halves).items():
                traits[f"Port {port} {label}"] = value
    widths = {
        f.side: node.raw.text(f"/sys/class/net/{f.name}/device/current_link_width")
        for f in node.functions.values()
    }
    traits["PCIe width"] = _distinct(f"x{width}" for width in widths.values() if width)
    return {label: value for label, value in traits.items() if value}


def _port(node: NodeFacts, halves: list[Function]) -> Traits:
    traits = {}
    # A lost link takes its addresses along, and is reported by itself.
    if all(half.interface.carrier for half in halves):
        held = (address for half in halves for address in sorted(half.interface.routable))
        traits = {
            "link": _distinct(f"{half.speed_mbps / 1000:g}G" for half in halves if half.speed_mbps),
            "MTU": _distinct(half.interface.mtu for half in halves),
            "addresses": _distinct(held) or "none",
        }
    if node.config and not node.raw.root_refused:
        saved = [node.saved(half.interface) for half in halves]
        addresses = _distinct(
            address for settings in saved for address in sorted(settings.addresses)
        )
        traits["saved addresses"] = addresses or "none"
        if addresses:
            traits["saved MTU"] = _distinct(settings.mtu for settings in saved)
            traits["files"] = _distinct(path for settings in saved for path in settings.paths)
    return traits


def _distinct(values: Iterable[object]) -> str:
    return listed(dict.fromkeys(values))
