"""Reads a node's live figures: memory, GPU, links and traffic."""

from typing import Any

from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.system import meminfo
from cluster.nodes.facts.system.gpu import Gpu
from cluster.validation.history import watched_facts
from cluster.validation.history.watched_facts import NET

RDMA_COUNTERS = "/sys/class/infiniband/{}/ports/1/counters"
REQUEST = watched_facts.REQUEST | Request(
    files=(
        meminfo.PATH,
        f"{NET}/*/statistics/rx_bytes",
        f"{NET}/*/statistics/tx_bytes",
        *(f"{RDMA_COUNTERS.format('*')}/port_{way}_data" for way in ("rcv", "xmit")),
    )
)


def vitals_of(raw: Raw, gpu: Gpu | None, earlier: Raw | None, seconds: float) -> dict[str, Any]:
    """Return the node's figures, with None for what is not known.

    Traffic is the mean since the `earlier` reading, which was `seconds` ago.
    """
    total, available, *_ = meminfo.parse_meminfo(raw.text(meminfo.PATH))
    functions = watched_facts.functions_of(raw)
    ports = []
    for port in dict.fromkeys(function.port for function in functions):
        halves = [function for function in functions if function.port == port]
        speeds = [half.speed_mbps // 1000 for half in halves if half.speed_mbps]
        link = {
            "link": all(half.interface.carrier for half in halves),
            "link_gbps": min(speeds, default=None),
        }
        rates = {f"{way}_gbps": _rate(halves, way, raw, earlier, seconds) for way in ("rx", "tx")}
        ports.append({"port": port, **link, **rates})
    used_gib = None
    if total and available is not None:
        used_gib = round((total - available) / meminfo.GIB, 1)
    return {
        "memory_gib": total and round(total / meminfo.GIB, 1),
        "memory_used_gib": used_gib,
        "gpu_percent": gpu and gpu.utilization,
        "gpu_celsius": gpu and gpu.celsius,
        "ports": ports,
    }


def _rate(
    halves: list[Function], way: str, raw: Raw, earlier: Raw | None, seconds: float
) -> float | None:
    """Return a port's Gb/s in one direction.

    RDMA bypasses the interface's statistics, and its own counters count words of four bytes.
    """
    rdma = {"rx": "port_rcv_data", "tx": "port_xmit_data"}[way]
    counters = {f"{NET}/{half.name}/statistics/{way}_bytes": 1 for half in halves}
    counters |= {f"{RDMA_COUNTERS.format(half.rdma)}/{rdma}": 4 for half in halves}
    growth = [
        (now - then) * size
        for path, size in counters.items()
        if earlier
        and (now := raw.number(path)) is not None
        and (then := earlier.number(path)) is not None
    ]
    if not growth or min(growth) < 0 or seconds <= 0:  # counters start again with the node
        return None
    return round(sum(growth) * 8 / seconds / 1e9, 2)
