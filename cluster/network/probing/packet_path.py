"""Follows a packet from node to node by their live routing tables."""

from ipaddress import IPv4Address
from typing import NamedTuple

from cluster.network.plan import Plan
from cluster.nodes.facts.network.ip import route_to
from cluster.nodes.facts.node import Facts


class Trip(NamedTuple):
    """From a member to a fabric address of another that is not on one of its own subnets."""

    near: str
    far: str
    target: IPv4Address


class Crossing(NamedTuple):
    node: str
    inward: str
    outward: str


class Way(NamedTuple):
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


def follow(facts: Facts, near: str, target: IPv4Address) -> Way:
    """It ends early, without blame, at an address that no node in `facts` holds."""
    here, inward, source = near, "", None
    crossings: list[Crossing] = []
    while not facts[here].holder_of(target):
        route = route_to(facts[here].routes, target)
        if not route or route.is_default or route.device not in facts[here].fabric_names:
            return Way(source, tuple(crossings), here)
        if inward:
            crossings.append(Crossing(here, inward, route.device))
        else:
            source = next(
                (address.ip for address in facts[here].interfaces[route.device].routable), None
            )
        holders = (
            (name, held)
            for name, node in facts.items()
            if (held := node.holder_of(route.via or target))
        )
        onward = next(holders, None)
        if not onward:
            break
        if onward[0] in (near, *(crossing.node for crossing in crossings)):
            return Way(source, tuple(crossings), here)
        here, inward = onward[0], onward[1].name
    return Way(source, tuple(crossings))
