"""Finds what a network change must leave alone: the ports for SSH and the LAN, and used subnets."""

from collections.abc import Collection, Iterator

from cluster.network.addresses import lan, netplan
from cluster.network.addresses.addressing import UsedRange
from cluster.network.plan import Plan
from cluster.network.ports import interfaces_of
from cluster.network.wiring import End, Wiring
from cluster.nodes.facts.network.ip import Route, route_to
from cluster.nodes.facts.node import Facts, NodeFacts

SHORTEST_PREFIX = 8  # VPNs stand in for a default route with 0.0.0.0/1 and the like


def protected(node: NodeFacts, facts: Facts) -> dict[str, str]:
    """Return the 200G interfaces that are also uplinks, each with the reason."""
    reasons = {}
    needed = lan.needed_routes(node)
    defaults = {route.device for route in needed if route.is_default and route.table == "main"}
    for device in defaults:
        # A default route to another node leads nowhere, unless it is the only way out.
        gateways = [
            route.via for route in node.routes if route.is_default and route.device == device
        ]
        to_peer = any(other.holder_of(via) for via in gateways for other in facts.values())
        if len(defaults) == 1 or not to_peer:
            reasons[device] = "it carries the node's default route"
    way_back = route_to(needed, node.panel_address) if node.panel_address else None
    # The panel may run on this node, and reach the others from one of its addresses.
    sources = {other.panel_address for other in facts.values()}
    sources -= {lease.ip for port in node.fabric_interfaces for lease in lan.leases(node, port)}
    holders = map(node.holder_of, (node.ssh_address, *sources))
    paths = [holder.name for holder in holders if holder]
    paths += node.ipv6_holders(end for other in facts.values() for end in other.ssh_ends)
    if way_back and not node.holder_of(node.panel_address):
        paths.append(way_back.device)
    reasons |= dict.fromkeys(paths, "the panel's SSH runs over it")
    return {name: reason for name, reason in reasons.items() if name in node.fabric_names}


def protected_ends(node: NodeFacts, facts: Facts) -> dict[End, str]:
    """Return the ports that have a protected interface, each with the reason."""
    reasons = protected(node, facts)
    halves = interfaces_of(node).items()
    return {half.end: reasons[port.name] for half, port in halves if port.name in reasons}


def fix_for_protected(node: NodeFacts) -> str:
    """Return what the owner must do before a protected interface can change."""
    port = node.management
    if port is None or port not in node.lan_ports:  # a tunnel may itself run over the fabric
        return (
            f"Connect the RJ45 or Wi-Fi of {node.name} to your LAN,"
            " and give that address on its page."
        )
    routing = f"route its traffic over {port.name}, not over the 200G network."
    if node.holder_of(node.ssh_address) == port:
        return f"On {node.name}, {routing}"
    return f"Give {node.name} the address {port.routable[0].ip} on its page, and {routing}"


def is_needed(node: NodeFacts, route: Route, facts: Facts) -> bool:
    """Return whether SSH, a gateway or one of the node's own networks may depend on the route."""
    interface = node.interfaces.get(route.device)
    if not (interface and (interface.carrier or interface in node.lan_ports)):
        return False
    ends = {
        address for other in facts.values() for address in (other.panel_address, other.ssh_address)
    }
    gateways = {other.via for other in node.routes if other.is_default}
    is_own = (
        any(route.to.subnet_of(address.network) for address in interface.addresses)
        and route.via is None
    )
    is_tunnel = interface not in node.lan_ports and interface.name not in node.fabric_names
    return (
        is_own or is_tunnel or any(address and address in route.to for address in ends | gateways)
    )


def owned(node: NodeFacts, former: Plan | None = None) -> set[str]:
    """Return the interfaces in Patchbay's file, or that still have the former plan's address."""
    planned = former.addresses if former else {}
    return {
        interface.name
        for half, interface in interfaces_of(node).items()
        if any(stanza.path == netplan.PATH for stanza in node.stanzas_for(interface))
        or planned.get(half) in {*interface.routable, *node.saved(interface).addresses}
    }


def used_ranges(wiring: Wiring, facts: Facts, former: Plan | None = None) -> list[UsedRange]:
    """Return the ranges that the nodes use for anything other than the 200G network."""
    ranges: list[UsedRange] = []
    for name, node in facts.items():
        cabled = {port.name for half, port in interfaces_of(node).items() if half in wiring.halves}
        keep_out = protected(node, facts).keys()
        ranges += _ranges_on(node, cabled | (owned(node, former) - keep_out))
        leases = (
            lease for port in sorted(cabled - keep_out) for lease in node.interfaces[port].leases
        )
        ranges += (UsedRange(lease.network, name, "the range of a DHCP server") for lease in leases)
    return [used for used in ranges if used.network.prefixlen >= SHORTEST_PREFIX]


def _ranges_on(node: NodeFacts, fabric: Collection[str]) -> Iterator[UsedRange]:
    for name, interface in node.interfaces.items():
        if name not in fabric:
            for address in interface.addresses:
                yield UsedRange(address.network, node.name, f"the subnet of {name}")
    for route in node.routes:
        if route.device not in fabric:
            yield UsedRange(
                route.to, node.name, f"a route over {route.device or 'nothing'}", is_route=True
            )
    # A stanza whose device is absent or down today, such as a dock, still wants its subnet.
    ours = node.stanzas_of(*fabric)
    for stanza in node.config.stanzas if node.config else ():
        if stanza not in ours:
            yield from (
                UsedRange(address.network, node.name, f"set in {stanza.path}")
                for address in stanza.addresses
            )
