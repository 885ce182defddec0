"""Reads a stored cluster, and works out what growing or rewiring it would take. Changes nothing."""

from cluster.models.nodes import Cluster
from cluster.network import ports
from cluster.network.growth import Growth, current_layout, grow
from cluster.network.wiring import Wiring, all_ports


def plugged_in(cluster: Cluster) -> Wiring | None:
    """Return the wiring that was last seen, with the switches' ports as far as they are known."""
    seen = cluster.seen_wiring()
    if not (seen and seen.switch_cables):
        return seen
    switching = cluster.switching()
    return seen.with_sockets(switching.seats, switching.links)


def port_states(cluster: Cluster) -> ports.States:
    """Return each port's state at the last look."""
    seen = cluster.seen or {}
    ends = all_ports(seen.get("nodes", ()))
    return {end: seen.get("ports", {}).get(end.key, "unknown") for end in ends}


def forecast(cluster: Cluster, more: int, layout: str) -> Growth:
    current = plugged_in(cluster) or cluster.wiring()
    if (layout or current_layout(current)) == "switch":
        current = ports.with_unlinked_cables(current, port_states(cluster), to_switch=True)
    numbers = dict(cluster.nodes.values_list("name", "number"))
    return grow(current, cluster.plan(), numbers, more, layout)
