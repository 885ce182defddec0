"""Finds the leases, routes and ARP traffic that a 200G port shares with the LAN.

They share these when one switch carries both, or when both use one subnet.
"""

from collections.abc import Iterable
from ipaddress import IPv4Interface, IPv4Network

from cluster.network.wiring import Wiring
from cluster.nodes.facts.network import arp
from cluster.nodes.facts.network.ip import Interface, Route
from cluster.nodes.facts.node import Facts, NodeFacts


def _live_ports(node: NodeFacts) -> list[Interface]:
    return [port for port in node.lan_ports if port.carrier]


def _subnets(ports: Iterable[Interface]) -> set[IPv4Network]:
    return {address.network for port in ports for address in port.routable}


def leases(node: NodeFacts, interface: Interface) -> list[IPv4Interface]:
    """Return the 200G interface's DHCP addresses that are in the subnet of a LAN port."""
    subnets = _subnets(_live_ports(node))
    return [lease for lease in interface.leases if lease.network in subnets]


def fabric_addresses(node: NodeFacts, interface: Interface) -> list[IPv4Interface]:
    """Return the interface's addresses, without link-local ones and the LAN's leases."""
    leased = leases(node, interface)
    return [address for address in interface.routable if address not in leased]


def is_spare(node: NodeFacts, route: Route) -> bool:
    """Return whether the route leaves by a 200G port, and a LAN port could take its traffic."""
    if route.device not in node.fabric_names or route.table != "main":
        return False
    live = {port.name for port in _live_ports(node)}
    others = [other for other in node.routes if other.device in live and other.table == "main"]
    if any(other.via == route.via and route.to.subnet_of(other.to) for other in others):
        return True
    own_leases = node.interfaces[route.device].leases
    leased = route.via and any(route.via in lease.network for lease in own_leases)
    return bool(leased) and any(
        other.to == route.to and other.metric <= route.metric for other in others
    )


def needed_routes(node: NodeFacts) -> tuple[Route, ...]:
    """Return the node's routes, without the spare ones."""
    return tuple(route for route in node.routes if not is_spare(node, route))


def automatic_addresses(interface: Interface) -> list[str]:
    """Return the interface's self-assigned addresses. Each takes slots in the GID table."""
    return [
        *(str(address.ip) for address in interface.addresses if address.is_link_local),
        *interface.advertised,
    ]


def ports_to_restrict(node: NodeFacts) -> list[str]:
    """Return the LAN ports that can safely be made to answer ARP for their own addresses only.

    A port is left out if it may be the one that answers for SSH's address, or for a LAN address on
    `lo`.
    """
    arrival = node.holder_of(node.ssh_address)
    if arrival and arrival.name in node.fabric_names:
        return []
    live = {port.name for port in _live_ports(node)} | node.fabric_names
    hidden = [
        address.ip
        for name, other in node.interfaces.items()
        if name not in live
        for address in other.routable
    ]
    return [
        port.name
        for port in node.lan_ports
        if arp.setting(node.raw, port.name, "arp_ignore") < 2  # the owner's own, stricter choice
        and not any(ip in own.network and ip != own.ip for own in port.routable for ip in hidden)
    ]


def answering_ports(wiring: Wiring, facts: Facts) -> dict[str, list[str]]:
    """Return, by node, the LAN ports that get the 200G network's ARP requests and would answer.

    A port that answers a request notes the sender in the ARP table, so a 200G address there shows
    that the switch is shared.
    """
    nodes = [node for name, node in facts.items() if name in wiring.switched_nodes]
    halves = [(node, interface) for node in nodes for interface in node.fabric_interfaces]
    lan = _subnets(port for node in nodes for port in node.lan_ports)
    fabric = {
        address.ip
        for _, interface in halves
        for address in interface.routable
        if not any(address.ip in net for net in lan)
    }
    shared = {lease.network for node, interface in halves for lease in leases(node, interface)}
    for node in nodes:
        receivers = {entry.device for entry in arp.neighbours(node.raw) if entry.address in fabric}
        shared |= _subnets(port for port in node.lan_ports if port.name in receivers)
    answering = {
        node.name: [
            port.name
            for port in _live_ports(node)
            if shared & _subnets([port]) and arp.answers_for_others(node.raw, port.name)
        ]
        for node in nodes
    }
    return {name: ports for name, ports in answering.items() if ports}
