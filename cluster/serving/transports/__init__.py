"""The transports: the ways in which a model's nodes exchange data. `route` picks one."""

import re

from cluster.serving.placement import Group
from cluster.serving.transports import mesh, patched, sircl, standard, verbs
from cluster.serving.transports.base import Transport
from cluster.serving.transports.link import Link, links

STANDARD = (standard.PAIR, standard.SWITCH, standard.RING3, standard.RING)
TRANSPORTS = {
    transport.name: transport
    for transport in (
        *STANDARD,
        patched.TRANSPORT,
        sircl.TRANSPORT,
        mesh.TRANSPORT,
        verbs.TRANSPORT,
    )
}
# Some of these act by being set at all, so they are dropped where the wiring is no long ring.
RING_ONLY = re.compile(
    r"NCCL_(SKIP_TREE_CONNECT|SWITCHLESS_\w+)|SIRCL_ENABLED|VLLM_SPARK_TP4_\w*MODE"
)

__all__ = ["RING_ONLY", "TRANSPORTS", "Link", "Transport", "links", "transport_for"]


def transport_for(group: Group) -> Transport:
    """Return the transport that standard NCCL would use for the group."""
    return next(transport for transport in (standard.SINGLE, *STANDARD) if transport.fits(group))
