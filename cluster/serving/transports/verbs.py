"""The transport of the DGPP engine, which uses RDMA directly instead of NCCL.

It connects to every peer over the two halves of one port, so a ring cannot carry it.
"""

from cluster.serving.transports.base import Env, Fabric, Transport


def _per_rank(fabric: Fabric, node: str) -> Env:
    """Return the RDMA devices, half A first: DGPP matches lanes by their place in the list."""
    halves = fabric.halves(node)
    return {
        "DGPP_ROCE_DEVICES": " ".join(fabric.function(half).rdma for half in halves),
        "DGPP_ROCE_GID_INDICES": " ".join(str(fabric.gid(half)) for half in halves),
    }


TRANSPORT = Transport(
    "dgpp",
    "DGPP's verbs",
    "two nodes with a cable between them, or nodes on one switch",
    lambda group: group.shape in ("pair", "switch"),
    uses_nccl=False,
    per_rank=_per_rank,
)
