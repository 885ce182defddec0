"""What a fabric port shares with the LAN, when its switch carries both or its subnet is also the LAN's."""

from ipaddress import IPv4Interface

from cluster.network.wiring import Wiring
from cluster.nodes.facts.network import arp
from cluster.nodes.facts.network.ip import Interface, Route
from cluster.nodes.facts.node import Facts, NodeFacts


def leases(node: NodeFacts, interface: Interface) -> list[IPv4Interface]:
    """Returns the addresses that this fabric interface has leased in the subnet of one of the node's LAN ports."""
    subnets = {
        address.network for port in node.lan_ports if port.carrier for address in port.routable
    }
    return [lease for lease in interface.leases if lease.network in subnets]


def fabric_addresses(node: NodeFacts, interface: Interface) -> list[IPv4Interface]:
    """Returns its addresses, less link-local ones and the LAN's leases."""
    leased = leases(node, interface)
    return [address for address in interface.routable if address not in leased]


def is_spare(node: NodeFacts, route: Route) -> bool:
    """Whether it leaves by a fabric interface, and a LAN port would take its traffic if it went."""
    if route.device not in node.fabric_names or route.table != "main":
        return False
    live = {port.name for port in node.lan_ports if port.carrier}
    others = [other for other in node.routes if other.device in live and other.table == "main"]
    if any(other.via == route.via and route.to.subnet_of(other.to) for other in others):
        return True
    leased = route.via and any(
        route.via in lease.network for lease in node.interfaces[route.device].leases
    )
    return bool(leased) and any(
        other.to == route.to and other.metric <= route.metric for other in others
    )


def needed_routes(node: NodeFacts) -> tuple[Route, ...]:
    """Returns its routes, less the spare ones."""
    return tuple(route for route in node.routes if not is_spare(node, route))


def strays(interface: Interface) -> list[str]:
    """Returns the addresses that it has made up itself. Each takes slots in the RDMA device's GID table."""
    return [
        *(str(address.ip) for address in interface.addresses if address.is_link_local),
        *interface.advertised,
    ]


def ports_to_restrict(node: NodeFacts) -> list[str]:
    """Returns the LAN ports that can safely be made to answer ARP for their own addresses only.

    A port is left out if it may be the one that answers for SSH's address, or for a LAN address on `lo`.
    """
    arrival = node.holder_of(node.ssh_address)
    if arrival and arrival.name in node.fabric_names:
        return []
    live = {port.name for port in node.lan_ports if port.carrier} | node.fabric_names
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


def switched_nodes(wiring: Wiring) -> set[str]:
    return {cable.a.node for cable in wiring.cables if cable.switch}


def answering_ports(wiring: Wiring, facts: Facts) -> dict[str, list[str]]:
    """Returns, by node, the LAN ports that hear the fabric's ARP requests and would answer them.

    A port that answers a request notes the sender in the ARP table, so a fabric address there shows a shared switch.
    """
    nodes = [node for name, node in facts.items() if name in switched_nodes(wiring)]
    functions = [
        (node, function.interface) for node in nodes for function in node.functions.values()
    ]
    lan = {
        address.network for node in nodes for port in node.lan_ports for address in port.routable
    }
    fabric = {
        a.ip
        for _, interface in functions
        for a in interface.routable
        if not any(a.ip in net for net in lan)
    }
    shared = {lease.network for node, interface in functions for lease in leases(node, interface)}
    for node in nodes:
        heard = {entry.device for entry in arp.neighbours(node.raw) if entry.address in fabric}
        shared |= {
            address.network
            for port in node.lan_ports
            if port.name in heard
            for address in port.routable
        }
    found = {
        node.name: [
            port.name
            for port in node.lan_ports
            if port.carrier
            and any(address.network in shared for address in port.routable)
            and arp.answers_for_others(node.raw, port.name)
        ]
        for node in nodes
    }
    return {name: ports for name, ports in found.items() if ports}
