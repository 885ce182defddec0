"""Reads the NIC's PCIe links and counters from sysfs, which is far cheaper than any tool."""

import re
from typing import NamedTuple

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.raw import Raw, Request

_NET, _RDMA = "/sys/class/net/{net}", "/sys/class/infiniband/{rdma}/ports/1"
# Corrected bits are left out: a healthy link has millions.
_COUNTERS = {
    name: f"{folder}/{name}"
    for folder, names in {
        _NET: ["carrier_down_count"],
        f"{_NET}/statistics": ["rx_crc_errors"],
        f"{_RDMA}/counters": ["symbol_error", "port_rcv_errors", "port_xmit_packets"],
        f"{_RDMA}/hw_counters": ["packet_seq_err", "roce_adp_retrans", "rx_icrc_encapsulated"],
    }.items()
    for name in names
}
COUNTER_REQUEST = Request(
    files=tuple(path.format(net="*", rdma="*") for path in _COUNTERS.values())
)
REQUEST = COUNTER_REQUEST | Request(files=("/sys/class/net/*/device/current_link_*",))


class Pcie(NamedTuple):
    width: int
    gigatransfers: float


FULL_PCIE = Pcie(4, 32.0)


def counter(raw: Raw, function: Function, name: str) -> int | None:
    return raw.number(_COUNTERS[name].format(net=function.name, rdma=function.rdma))


def pcie_link(raw: Raw, function: Function) -> Pcie | None:
    prefix = f"/sys/class/net/{function.name}/device/current_link"
    width = raw.number(f"{prefix}_width")
    speed = re.match(r"[0-9]+(\.[0-9]+)?", raw.text(f"{prefix}_speed"))
    return Pcie(width, float(speed[0])) if width and speed else None
