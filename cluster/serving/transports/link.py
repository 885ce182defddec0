"""Each rank's way to the others, from its cables and live addresses."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from cluster.network.wiring import HALVES, Half
from cluster.nodes.facts.network.nic import Function
from cluster.nodes.facts.node import Facts
from cluster.results import Problem
from cluster.serving.placement import Group
from cluster.serving.transports.base import Fabric, Transport
from cluster.text import listed

SOCKET_VARIABLES = (
    *("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME"),
    *("MN_IF_NAME", "OMPI_MCA_btl_tcp_if_include", "UCX_NET_DEVICES"),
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
    """`halves` is the recipe's option of that name."""
    usable = _usable_halves(group, facts)
    first = {half.end: half for half in sorted(usable, reverse=True)}
    return Fabric(
        group, facts, {half: usable[half] for half in first.values()} if halves == "one" else usable
    )


def links(group: Group, transport: Transport, facts: Facts, halves: str = "") -> dict[str, Link]:
    fabric = fabric_of(group, facts, halves)
    return {node: _link(node, transport, fabric, halves == "both") for node in group.nodes}


def _link(node: str, transport: Transport, fabric: Fabric, all_halves: bool) -> Link:
    own = fabric.halves(node)
    if not own:  # alone, and so needing neither a cable nor a default route
        interface, address = "lo", IPv4Interface("127.0.0.1/8")
    elif transport.meets_on_fabric:
        interface, address = fabric.function(own[0]).name, fabric.usable[own[0]]
    elif management := fabric.facts[node].management:
        interface, address = management.name, management.routable[0]
    else:
        summary = f"{node} has no management address, at which the ranks of a ring must meet."
        raise Problem(
            "launch.network",
            summary,
            "Connect its RJ45 port to the same network as the others.",
            [node],
        )
    devices, env = tuple(fabric.function(half).rdma for half in own), {}
    if transport.uses_nccl:
        env = dict.fromkeys(SOCKET_VARIABLES if own else SOCKET_VARIABLES[:2], interface)
        env |= {"VLLM_HOST_IP": str(address.ip)} | (
            {"NCCL_IB_HCA": ",".join(devices)} if own else {}
        )
    direct = next(
        (fabric.usable[near] for near, _ in fabric.between(node, fabric.group.nodes[0])), address
    )
    env = transport.required | env | transport.per_rank(fabric, node)
    if all_halves and "NCCL_IB_HCA" in env:  # a transport may have picked fewer
        env["NCCL_IB_HCA"] = ",".join(devices)
    return Link(interface, address.ip, address.network, direct.ip, devices, env)


def _usable_halves(group: Group, facts: Facts) -> dict[Half, IPv4Interface]:
    """A half counts only if it is up on every rank of its segment, with an address in a subnet that they share."""
    usable: dict[Half, IPv4Interface] = {}
    for segment in group.segments:
        found: dict[Half, IPv4Interface] = {}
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
                found |= {
                    half: next(a for a in own if a.network == min(shared))
                    for half, own in held.items()
                }
        if not found:
            ends = [end for end in segment.ends if end.node in group.nodes]
            summary = f"{listed(ends)} have no working RDMA link with addresses in one subnet."
            fix = "Apply the network plan, then validate."
            raise Problem("launch.network", summary, fix, [end.node for end in ends])
        usable |= found
    return usable


def _addresses(function: Function | None) -> tuple[IPv4Interface, ...]:
    if function and function.rdma_active is not False and function.interface.carrier:
        return function.interface.routable
    return ()
