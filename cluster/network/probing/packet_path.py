"""Follows a packet from node to node by their live routing tables."""

from ipaddress import IPv4Address
from typing import NamedTuple

from cluster.network.plan import Plan
from cluster.nodes.facts.network.ip import route_to
from cluster.nodes.facts.node import Facts


class Trip(NamedTuple):
    """From one node to another's 200G address that is on none of its own subnets."""

    near: str
    far: str
    target: IPv4Address


class Crossing(NamedTuple):
    node: str
    inward: str
    outward: str


class Trace(NamedTuple):
    source: IPv4Address | None = None
    crossings: tuple[Crossing, ...] = ()
    stuck_at: str = ""  # the node that has no route onward, or whose route leads back


def planned_trips(plan: Plan) -> list[Trip]:
    return [
        Trip(route.half.node, half.node, address.ip)
        for route in plan.routes
        for half, address in plan.addresses.items()
        if address.network == route.to
    ]


def follow(facts: Facts, near: str, target: IPv4Address) -> Trace:
    """Trace a packet. At an address that no node in `facts` holds, it stops and blames nobody."""
    node = facts[near]
    inward, source = "", None
    crossings: list[Crossing] = []
    while not node.holder_of(target):
        route = route_to(node.routes, target)
        if not route or route.is_default or route.device not in node.fabric_names:
            return Trace(source, tuple(crossings), node.name)
        if inward:
            crossings.append(Crossing(node.name, inward, route.device))
        else:
            source = next((address.ip for address in node.interfaces[route.device].routable), None)
        for next_node in facts.values():
            interface = next_node.holder_of(route.via or target)
            if interface:
                break
        else:
            break
        if next_node.name in (near, *(crossing.node for crossing in crossings)):
            return Trace(source, tuple(crossings), node.name)
        node, inward = next_node, interface.name
    return Trace(source, tuple(crossings))
