"""What is worth comparing about a node. What moves by itself (GID indexes, leases, counters) is left out."""

from collections.abc import Iterable

from cluster.network.wiring import PORTS
from cluster.nodes.facts.identity import parse_identity
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Raw, Request
from cluster.text import listed

Traits = dict[
    str, str
]  # by label; what could not be read is absent, and so never counts as a change

BIOS = "/sys/class/dmi/id/bios_version"
OPTIONS = "kernel options"
DRIVER = "driver"
VERSION_FILES = (
    *("/proc/sys/kernel/osrelease", "/proc/cmdline", "/etc/os-release", "/etc/dgx-release", BIOS),
    "/sys/class/infiniband/*/fw_ver",
)
REQUEST = Request(files=(*VERSION_FILES, "/sys/class/net/*/device/current_link_width"))


def versions(raw: Raw) -> Traits:
    """Needs only files, so that the watcher can ask often."""
    identity = parse_identity(raw)
    options = (
        word
        for word in raw.text("/proc/cmdline").split()
        if not word.startswith(("BOOT_IMAGE=", "initrd="))
    )
    found = {
        "kernel": identity.kernel,
        OPTIONS: " ".join(sorted(options)),
        "OS": identity.os,
        "BIOS": identity.bios,
        "NIC firmware": identity.nic_firmware,
    }
    return {label: value for label, value in found.items() if value}


def traits_of(node: NodeFacts) -> Traits:
    found = versions(node.raw) | {
        DRIVER: node.identity.driver or ("not answering" if "gpu" in node.raw.commands else ""),
        "ConnectX-7": "present" if node.functions else "absent",
    }
    for port in PORTS:
        halves = [function for function in node.functions.values() if function.port == port]
        if halves:
            found |= {f"Port {port} {label}": value for label, value in _port(node, halves).items()}
    widths = {
        f.side: node.raw.text(f"/sys/class/net/{f.name}/device/current_link_width")
        for f in node.functions.values()
    }
    found["PCIe width"] = _distinct(f"x{width}" for width in widths.values() if width)
    return {label: value for label, value in found.items() if value}


def _port(node: NodeFacts, halves: list[Function]) -> Traits:
    found = {}
    if all(
        half.interface.carrier for half in halves
    ):  # addresses go with the link, which is news enough
        found = {
            "link": _distinct(f"{half.speed_mbps / 1000:g}G" for half in halves if half.speed_mbps),
            "MTU": _distinct(str(half.interface.mtu) for half in halves),
            "addresses": (
                _distinct(str(a) for half in halves for a in sorted(half.interface.routable))
                or "none"
            ),
        }
    if node.config and not node.raw.root_refused:
        saved = [node.saved(half.interface) for half in halves]
        addresses = _distinct(str(address) for one in saved for address in sorted(one.addresses))
        found["saved addresses"] = addresses or "none"
        if addresses:
            found["saved MTU"] = _distinct(str(one.mtu) for one in saved)
            found["files"] = _distinct(path for one in saved for path in one.paths)
    return found


def _distinct(values: Iterable[str]) -> str:
    return listed(dict.fromkeys(filter(None, values)))
