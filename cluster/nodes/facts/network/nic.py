"""Parses the ConnectX-7's ports, RDMA devices and GIDs from sysfs."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.raw import Raw, Request

MELLANOX = "0x15b3"
GID_SLOTS = 40  # a real table has 255 and fills from the start; these are enough, and quicker
ROCE_V2, ROCE_V1 = "RoCE v2", "IB/RoCE v1"
_PCI = re.compile(r"\w{4}:\w\w:\w\w\.[01]")

REQUEST = Request(
    files=(
        *(f"/sys/class/net/*/{name}" for name in ("device/vendor", "phys_port_name", "speed")),
        "/sys/class/infiniband/*/ports/1/state",
        *(
            f"/sys/class/infiniband/*/ports/1/{table}/{slots}"
            for table in ("gids", "gid_attrs/types")
            for slots in ("?", "[1-3]?")
        ),
    ),
    links=("/sys/class/net/*/device", "/sys/class/infiniband/*/device"),
)


@dataclass(frozen=True)
class Function:
    """One PCIe function: one half of one port."""

    port: int
    side: str
    pci: str
    interface: Interface
    rdma: str  # the RDMA device's name; empty when its driver is not loaded
    rdma_active: bool | None  # None if its state could not be read
    speed_mbps: int | None
    gids: dict[IPv4Address, int]  # the index of each address's RoCE v2 GID
    # False if a slot held nonsense, so that an address may have a GID that is not listed.
    gids_read: bool

    @property
    def name(self) -> str:
        return self.interface.name


def parse_functions(raw: Raw, interfaces: dict[str, Interface]) -> dict[tuple[int, str], Function]:
    """Return the functions by port and half.

    A port has the same function number in both PCI domains, whatever its interfaces are named.
    """
    rdma_at = {
        target.rpartition("/")[2]: path.split("/")[4]
        for path, target in raw.links.items()
        if path.startswith("/sys/class/infiniband/")
    }
    functions = {}
    for name, interface in interfaces.items():
        folder = f"/sys/class/net/{name}"
        pci = raw.links.get(f"{folder}/device", "").rpartition("/")[2]
        if raw.text(f"{folder}/device/vendor") != MELLANOX or not _PCI.fullmatch(pci):
            continue
        port = {"p0": 0, "p1": 1}.get(raw.text(f"{folder}/phys_port_name"), int(pci[-1]))
        side = "A" if pci.startswith("0000:") else "B"
        rdma = rdma_at.get(pci, "")
        speed = raw.number(f"{folder}/speed")
        rdma_port = f"/sys/class/infiniband/{rdma}/ports/1"
        gids, gids_read = _roce_v2_gids(raw, rdma_port)
        functions[port, side] = Function(
            port=port,
            side=side,
            pci=pci,
            interface=interface,
            rdma=rdma,
            rdma_active=_is_active(raw.text(f"{rdma_port}/state")) if rdma else False,
            speed_mbps=speed if speed and speed > 0 else None,
            gids=gids,
            gids_read=gids_read,
        )
    return dict(sorted(functions.items()))


def unidentified(raw: Raw) -> list[str]:
    """Return the PCI interfaces whose vendor file is garbled. Any of them may be the NIC's."""
    return [
        path.split("/")[4]
        for path, target in raw.links.items()
        if path.startswith("/sys/class/net/")
        and _PCI.fullmatch(target.rpartition("/")[2])
        and f"{path}/vendor" in raw.files
        and not re.fullmatch(r"0x[0-9a-f]{4}", raw.text(f"{path}/vendor"))
    ]


def _is_active(text: str) -> bool | None:
    state = re.fullmatch(r"[0-5]: (NOP|DOWN|INIT|ARMED|ACTIVE|ACTIVE_DEFER)", text)
    return state[1].startswith("ACTIVE") if state else None


def _roce_v2_gids(raw: Raw, folder: str) -> tuple[dict[IPv4Address, int], bool]:
    """Return the GID index of each address, and whether every slot could be parsed."""
    gids, all_valid = {}, True
    for index in reversed(range(GID_SLOTS)):
        path = f"{folder}/gid_attrs/types/{index}"
        if path not in raw.files or raw.text(path) == ROCE_V1:
            continue  # the kernel refuses to give an empty slot's type
        try:
            address = IPv6Address(raw.text(f"{folder}/gids/{index}")).ipv4_mapped
        except ValueError:
            all_valid = False
            continue
        if raw.text(path) != ROCE_V2:
            all_valid = False
        elif address:
            gids[address] = index
    return gids, all_valid
