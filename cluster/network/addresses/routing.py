"""Computes routes between nodes that share no cable, as on a ring of four or more."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from ipaddress import IPv4Interface, IPv4Network

from cluster.network.plan import Plan, Route
from cluster.network.wiring import End, Half, Segment, Wiring


def needs_routes(wiring: Wiring) -> bool:
    return any(
        len(wiring.neighbours(node)) < len(island) - 1
        for island in wiring.islands
        for node in island
    )


def routed(plan: Plan, wiring: Wiring) -> Plan:
    return replace(plan, routes=routes_for(wiring, plan.addresses))


def routes_for(wiring: Wiring, addresses: Mapping[Half, IPv4Interface]) -> tuple[Route, ...]:
    """Return the shortest route from each node to every subnet that it is not on.

    Half A leads to half A, and B to B.
    """
    if not needs_routes(wiring):
        return ()
    routes: dict[tuple[str, IPv4Network], Route] = {}
    for node in wiring.nodes:
        for segment, own, gateway in _first_hops(wiring, node):
            for near, via, far in zip(
                own.halves, gateway.halves, segment.ends[0].halves, strict=True
            ):
                if {near, via, far} <= addresses.keys():
                    subnet = addresses[far].network
                    routes.setdefault((node, subnet), Route(near, subnet, addresses[via].ip))
    return tuple(
        sorted(routes.values(), key=lambda route: (wiring.nodes.index(route.half.node), route))
    )


def _first_hops(wiring: Wiring, node: str) -> Iterator[tuple[Segment, End, End]]:
    """Yield each distant segment, the port to leave by, and the neighbour's port to send to."""
    visited = {segment for segment in wiring.segments if segment.end_on(node)}
    own = sorted((end, segment) for segment in visited for end in segment.ends if end.node == node)
    queue = [(far.node, end, far) for end, segment in own for far in segment.ends if far != end]
    for reached, end, gateway in queue:
        for segment in wiring.segments:
            if segment not in visited and segment.end_on(reached):
                visited.add(segment)
                queue += [(far.node, end, gateway) for far in segment.ends if far.node != reached]
                yield segment, end, gateway
