"""Forecasts a change of a cluster's size or layout. Nothing is stored, and no node is asked."""

from cluster.fabric.growth import Growth, grow
from cluster.fabric.wiring import Wiring
from cluster.models import Cluster


def plugged_in(cluster: Cluster, recorded: Wiring) -> Wiring | None:
    """What was last seen, with the record's switches."""
    seen = cluster.seen_wiring()
    return seen and seen.seated(recorded.sockets, recorded.trunks if any(c.switch for c in seen.cables) else ())


def forecast(cluster: Cluster, more: int, layout: str) -> Growth:
    recorded = cluster.wiring()
    numbers = dict(cluster.nodes.values_list("name", "number"))
    return grow(plugged_in(cluster, recorded) or recorded, cluster.plan(), numbers, more, layout)
