"""Checks that the 200G network is kept apart from the LAN."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Network
from itertools import product

from cluster.network.addresses import lan
from cluster.network.wiring import End, nodes_of
from cluster.nodes.facts.network import arp
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import TRAFFIC, check, finding, needs_apply
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, OWN, OWNERS

OTHER_SUBNETS = (
    "Apply the automatic network plan, on the Network page."
    " It moves the 200G network to subnets that nothing else uses."
)


@check(
    "address.collision",
    "No subnet of the 200G network is used by another network.",
    "With a shared subnet, a node sends the LAN's traffic into the 200G network,"
    " or the other way round.",
    ("address.subnets", "route", *TRAFFIC),
    rule=(
        "Fails when a cabled half's subnet holds the subnet of a LAN port,"
        " or of another interface with a link. Warns when it lies inside a wider one."
    ),
    source=GUIDE,
)
def collision(evidence: Evidence) -> Iterator[Result]:
    collisions: dict[tuple[IPv4Network, IPv4Network, str], list[End]] = defaultdict(list)
    for end in evidence.ports:
        node = evidence.facts[end.node]
        subnets = {a.network for half in evidence.interfaces(end).values() for a in half.fixed}
        for name, other in node.interfaces.items():
            in_use = other in node.lan_ports or (other.carrier and name not in node.fabric_names)
            taken = {address.network for address in other.routable if in_use}
            for ours, theirs in sorted(product(subnets, taken)):
                if ours.overlaps(theirs):
                    collisions[ours, theirs, name].append(end)
    for (ours, theirs, name), ends in collisions.items():
        summary = (
            f"The 200G network's subnet {ours} collides with {theirs},"
            f" the network of {name} on {listed(nodes_of(ends))}."
        )
        fix = f"{OTHER_SUBNETS} Leave {name} as it is."
        yield finding("fail" if theirs.subnet_of(ours) else "warn", ends, summary, fix, "apply")


@check(
    "address.ipv6",
    "No half takes an IPv6 address from a router.",
    "Such addresses come and go, and each change renumbers the port's RDMA addresses (its GID"
    " table), which can stop a running model.",
    rule="Warns when a cabled half has a global IPv6 address with a limited lifetime.",
    source=OWNERS,
)
def advertised(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        learnt = [ip for half in evidence.interfaces(end).values() for ip in half.advertised]
        if learnt:
            yield needs_apply(
                "warn", [end], f"{end} has taken the IPv6 address {listed(learnt)} from a router."
            )


def _has_table_on_a_switch(evidence: Evidence) -> bool:
    return any(
        evidence.on_switch(end) and arp.TABLE in evidence.facts[end.node].raw.files
        for end in evidence.ports
    )


@check(
    "arp.uplink",
    "No LAN port answers for an address of the 200G network (by ARP).",
    "A node that gets such an answer sends its 200G traffic to the LAN port, which drops it.",
    ("ping.jumbo", "bandwidth", "latency"),
    _has_table_on_a_switch,
    rule=(
        "Warns of a LAN port with arp_ignore=0 once a lease or an ARP entry shows that the 200G"
        " switch carries its network."
    ),
    source=OWN,
)
def answering(evidence: Evidence) -> Iterator[Result]:
    for name, ports in lan.answering_ports(evidence.wiring, evidence.facts).items():
        ends = [end for end in evidence.wiring.ends if end.node == name and evidence.on_switch(end)]
        summary = (
            "The 200G switch also carries the LAN,"
            f" where {listed(ports)} on {name} answers for addresses of the 200G network."
        )
        if set(ports) <= set(lan.ports_to_restrict(evidence.facts[name])):
            yield needs_apply("warn", ends, summary)
        else:
            fix = (
                "Give the LAN its own switch or VLAN."
                " Patchbay leaves that port as it is, since it answers for other addresses."
            )
            yield finding("warn", ends, summary, fix)
