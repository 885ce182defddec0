"""Works out each rank's interface, address and RDMA devices from its cables and addresses."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from cluster.network.wiring import HALVES, Half
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import Facts
from cluster.results import Problem
from cluster.serving.placement import Group
from cluster.serving.transports.base import APPLY_FIX, Fabric, Transport
from cluster.text import listed

SOCKET_VARIABLES = (
    "NCCL_SOCKET_IFNAME",
    "GLOO_SOCKET_IFNAME",
    "TP_SOCKET_IFNAME",
    "MN_IF_NAME",
    "OMPI_MCA_btl_tcp_if_include",
    "UCX_NET_DEVICES",
)


@dataclass(frozen=True)
class Link:
    interface: str
    address: IPv4Address
    network: IPv4Network
    direct: IPv4Address  # on the first rank's cable to it, if there is one
    devices: tuple[str, ...]  # for RDMA
    env: dict[str, str]


def fabric_of(group: Group, facts: Facts, halves: str = "") -> Fabric:
    """Return the group with its usable halves. `halves` is the recipe's option of that name."""
    usable = _usable_halves(group, facts)
    if halves == "one":
        first = {half.end: half for half in sorted(usable, reverse=True)}
        usable = {half: usable[half] for half in first.values()}
    return Fabric(group, facts, usable)


def links(group: Group, transport: Transport, facts: Facts, halves: str = "") -> dict[str, Link]:
    fabric = fabric_of(group, facts, halves)
    return {node: _link(node, transport, fabric, halves == "both") for node in group.nodes}


def _link(node: str, transport: Transport, fabric: Fabric, all_halves: bool) -> Link:
    own = fabric.halves(node)
    management = fabric.facts[node].management
    if not own:  # alone, and so needing neither a cable nor a default route
        interface = "lo"
        address = IPv4Interface("127.0.0.1/8")
    elif transport.meets_on_fabric:
        interface = fabric.function(own[0]).name
        address = fabric.usable[own[0]]
    elif management:
        interface, address = management.name, management.routable[0]
    else:
        summary = f"{node} has no management address, which the nodes of a ring need to meet."
        fix = "Connect its RJ45 port to the same network as the others."
        raise Problem("launch.network", summary, fix, [node])
    devices = tuple(fabric.function(half).rdma for half in own)
    env = {}
    if transport.uses_nccl:
        env = dict.fromkeys(SOCKET_VARIABLES if own else SOCKET_VARIABLES[:2], interface)
        env["VLLM_HOST_IP"] = str(address.ip)
        if own:
            env["NCCL_IB_HCA"] = ",".join(devices)
    direct = next(
        (fabric.usable[near] for near, _ in fabric.between(node, fabric.group.nodes[0])), address
    )
    env = transport.required | env | transport.per_rank(fabric, node)
    if all_halves and "NCCL_IB_HCA" in env:  # a transport may have picked fewer
        env["NCCL_IB_HCA"] = ",".join(devices)
    return Link(interface, address.ip, address.network, direct.ip, devices, env)


def _usable_halves(group: Group, facts: Facts) -> dict[Half, IPv4Interface]:
    """Return the halves that are up on every rank of their segment, with a shared subnet."""
    usable: dict[Half, IPv4Interface] = {}
    for segment in group.segments:
        working: dict[Half, IPv4Interface] = {}
        for side in HALVES:
            halves = [half for half in segment.halves(side) if half.node in group.nodes]
            held = {
                half: _addresses(facts[half.node].functions.get((half.port, half.side)))
                for half in halves
            }
            shared = set.intersection(
                *({address.network for address in own} for own in held.values())
            )
            if shared:
                working |= {
                    half: next(address for address in own if address.network == min(shared))
                    for half, own in held.items()
                }
        if not working:
            ends = [end for end in segment.ends if end.node in group.nodes]
            summary = f"{listed(ends)} have no working RDMA link with addresses in one subnet."
            raise Problem("launch.network", summary, APPLY_FIX, [end.node for end in ends])
        usable |= working
    return usable


def _addresses(function: Function | None) -> tuple[IPv4Interface, ...]:
    if function and function.rdma_active is not False and function.interface.carrier:
        return function.interface.routable
    return ()
