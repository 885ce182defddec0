"""How ranks reach each other. `cluster.serving.route` picks one."""

import re

from cluster.serving.placement import Group
from cluster.serving.transports import mesh, patched, sircl, stock, verbs
from cluster.serving.transports.base import Transport
from cluster.serving.transports.link import Link, links

STOCK = (stock.PAIR, stock.SWITCH, stock.RING3, stock.RING)
TRANSPORTS = {
    one.name: one
    for one in (*STOCK, patched.TRANSPORT, sircl.TRANSPORT, mesh.TRANSPORT, verbs.TRANSPORT)
}
# Some of these act by being set at all, so they are dropped where the wiring is no long ring.
RING_ONLY = re.compile(
    r"NCCL_(SKIP_TREE_CONNECT|SWITCHLESS_\w+)|SIRCL_ENABLED|VLLM_SPARK_TP4_\w*MODE"
)

__all__ = ["RING_ONLY", "STOCK", "TRANSPORTS", "Link", "Transport", "links", "transport_for"]


def transport_for(group: Group) -> Transport:
    """What stock NCCL would use."""
    return next(transport for transport in (stock.SINGLE, *STOCK) if transport.fits(group))
