"""Checks that both interfaces (halves) of every cabled port have the right address."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from cluster.network.addresses import lan
from cluster.network.wiring import HALVES, End, Half
from cluster.nodes.facts.node import NodeFacts
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import TRAFFIC, check, finding, has_links, needs_apply
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, NVIDIA, OWN, OWNERS, github

ABOVE = ("address", "route", "gid", *TRAFFIC)


def _held(evidence: Evidence, *ends: End) -> dict[Half, list[IPv4Interface]]:
    """Return the 200G addresses of those halves that have a link and any."""
    held = {
        half: lan.fabric_addresses(evidence.facts[half.node], interface)
        for half, interface in evidence.interfaces(*ends).items()
    }
    return {half: addresses for half, addresses in held.items() if addresses}


def _subnets(addresses: list[IPv4Interface]) -> set[IPv4Network]:
    return {address.network for address in addresses}


@check(
    "address.assigned",
    "Both halves of every cabled port have an address.",
    "Each port appears as two interfaces, half A and half B, and each needs an address."
    " If one has none, the link gives about half its bandwidth.",
    (*ABOVE, "mtu", "config.dhcp", "arp"),
    rule=(
        "Fails for a half with a link and no IPv4 address, or only a 169.254 one or a lease from"
        " the LAN. The finding says whether its saved settings give it one."
    ),
    source=f"{GUIDE}; {OWNERS}",
)
def assigned(evidence: Evidence) -> Iterator[Result]:
    held = _held(evidence, *evidence.ports)
    linked = evidence.interfaces(*evidence.ports)
    unaddressed = {half: interface for half, interface in linked.items() if half not in held}
    ends = dict.fromkeys(half.end for half in unaddressed)
    saved = {
        half: sorted(evidence.facts[half.node].saved(interface).addresses)
        for half, interface in unaddressed.items()
    }
    if not held and not any(saved.values()):
        only = ""
        if any(interface.leases for interface in linked.values()):
            only = " of its own, only leases from the LAN that shares its switch"
        elif any(interface.addresses for interface in linked.values()):
            only = ", only link-local ones (169.254)"
        summary = f"The 200G network has no addresses{only}."
        yield finding("fail", ends, summary, "Apply a network plan, on the Network page.", "apply")
        return
    for end in ends:
        own = [half for half in unaddressed if half.end == end]
        place = end if own[1:] else f"{own[0]} ({unaddressed[own[0]].name})"
        stray = [address.ip for half in own for address in unaddressed[half].addresses]
        kind = "LAN's lease" if any(unaddressed[half].leases for half in own) else "link-local"
        only = f", only the {kind} {listed(stray)}" if stray else ""
        lost = [half for half in own if saved[half]]
        if lost:
            wanted = listed(address for half in lost for address in saved[half])
            summary = (
                f"{place} has no address{only}, although its saved configuration gives it {wanted}."
            )
            commands = "; ".join(
                _reconnect(evidence.facts[end.node], unaddressed[half].name) for half in lost
            )
            fix = f"On {end.node}, run `{commands}`, or apply the network plan again."
            yield finding("fail", [end], summary, fix, "apply")
        else:
            yield needs_apply("fail", [end], f"{place} has no address{only}.")


def _reconnect(node: NodeFacts, interface: str) -> str:
    if node.renderer(interface) == "networkd":
        return f"sudo networkctl reconfigure {interface}"
    return (  # `nmcli device reapply` does not bring the address back
        f"sudo nmcli device disconnect {interface}; sudo nmcli device connect {interface}"
    )


@check(
    "address.link_local",
    "No half has a 169.254 address beside its own.",
    "Such an address renumbers the port's RDMA addresses (its GID table),"
    " and NCCL may pick the wrong one.",
    rule="Warns of an address in 169.254.0.0/16 on a cabled half.",
    source=OWNERS,
)
def link_local(evidence: Evidence) -> Iterator[Result]:
    for end in evidence.ports:
        stray = [
            f"{address.ip} on {interface.name}"
            for interface in evidence.interfaces(end).values()
            for address in interface.addresses
            if interface.routable and address.is_link_local
        ]
        if stray:
            yield needs_apply(
                "warn", [end], f"{end} also has the link-local address {listed(stray)}."
            )


@check(
    "address.halves",
    "The two halves of every port are in different subnets.",
    "One subnet can work, but Linux cannot tell which half to use, and some launchers refuse it.",
    ("address", "route.peers", "ping", "bandwidth"),
    rule="Warns when both halves of a port hold the same subnet.",
    source=github("eugr/spark-vllm-docker", 270),
)
def halves_apart(evidence: Evidence) -> Iterator[Result]:
    for segment in evidence.wiring.segments:
        held = _held(evidence, *segment.ends)
        counts = Counter((half.end, subnet) for half in held for subnet in _subnets(held[half]))
        shared = {end: subnet for (end, subnet), count in counts.items() if count > 1}
        if shared:
            summary = (
                f"Both halves of {listed(shared)} are in the same subnet,"
                f" {next(iter(shared.values()))}."
            )
            fix = (
                "Give each half a subnet of its own: apply a new network plan, on the Network page."
            )
            yield finding("warn", shared, summary, fix, "apply")


@check(
    "address.plan",
    "Every address is the planned one.",
    "The other nodes and running models expect the planned addresses.",
    ABOVE,
    lambda evidence: evidence.plan is not None and has_links(evidence),
    rule=(
        "Fails when a half lacks its planned address."
        " Warns of a cabled port that the plan leaves out."
    ),
    source=OWN,
)
def as_planned(evidence: Evidence) -> Iterator[Result]:
    assert evidence.plan
    planned = evidence.plan.addresses
    for end in evidence.ports:
        held = _held(evidence, end)
        if any(half not in planned for half in held):
            yield needs_apply("warn", [end], f"The address plan does not cover {end}.")
            continue
        wrong = [
            f"{half} has {listed(addresses)} instead of {planned[half]}"
            for half, addresses in held.items()
            if planned[half] not in addresses
        ]
        if wrong:
            yield needs_apply("fail", [end], f"{listed(wrong)}.")


@check(
    "address.subnets",
    "The ends of every link share a subnet, and no address is used twice.",
    "Traffic between different subnets leaves by the default route, or not at all.",
    ABOVE,
    rule=(
        "Fails when the two A halves, or the two B halves, of a link share no subnet,"
        " or two halves hold one address."
    ),
    source=NVIDIA,
)
def subnets_agree(evidence: Evidence) -> Iterator[Result]:
    holders: dict[IPv4Address, list[Half]] = defaultdict(list)
    for segment in evidence.wiring.segments:
        mismatched: list[Half] = []
        held = _held(evidence, *segment.ends)
        for side in HALVES:
            lane = {half: _subnets(own) for half, own in held.items() if half.side == side}
            votes = Counter(subnet for subnets in lane.values() for subnet in subnets)
            agreed = {
                subnet for subnet, count in votes.most_common(1) if count > 1 or len(lane) == 1
            }
            mismatched += [half for half in lane if not agreed & lane[half]]
            for half in lane:
                for address in held[half]:
                    holders[address.ip].append(half)
        if mismatched:
            linked = evidence.interfaces(*segment.ends)
            words = listed(f"{h} has {listed(linked[h].routable)}" for h in sorted(mismatched))
            ends = [half.end for half in held if half in mismatched]
            yield needs_apply("fail", ends, f"Linked ports are in different subnets: {words}.")
    for ip, halves in holders.items():
        if len(halves) > 1:
            summary = f"{listed(halves)} have the same address, {ip}."
            yield needs_apply("fail", (half.end for half in halves), summary)
