"""Allocates the addresses of a plan, and finds a plan's faults."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Interface, IPv4Network
from itertools import chain, combinations
from typing import Any, NamedTuple

from cluster.network.cabling.advice import misplaced
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Half, Wiring, nodes_of
from cluster.results import Problem, Problems, Result
from cluster.text import counted, listed

# NVIDIA's guides start at 192.168.100.0. The others are for nodes whose VPN uses all of a private
# range.
POOLS = (
    *("192.168.100.0/22", "192.168.104.0/21", "192.168.112.0/20", "192.168.128.0/17"),
    *("10.213.0.0/16", "172.29.0.0/16", "198.18.0.0/16"),
)
# For half A of the cable between these nodes. Half B has the next one.
NVIDIA_RING_THIRD_OCTETS = {(0, 1): 0, (0, 2): 2, (1, 2): 4}
PRIVATE = "10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16"
SHARED_SPACE = IPv4Network("100.64.0.0/10")  # neither private nor on the internet
PUBLIC_HARM = "The nodes could no longer reach the internet's hosts at those addresses."

Addresses = Mapping[Half, IPv4Interface]


class UsedRange(NamedTuple):
    """A range that a node already uses for something other than the 200G network."""

    network: IPv4Network
    node: str
    use: str
    is_route: bool = False

    def blocks(self, subnet: IPv4Network) -> bool:
        """Return whether it rules out the subnet. A wider route loses to the longer prefix."""
        is_wider_route = self.is_route and self.network.prefixlen < subnet.prefixlen
        return self.network.overlaps(subnet) and not is_wider_route


def allocate(
    wiring: Wiring,
    used: Sequence[UsedRange],
    numbers: Mapping[str, int],
    keep: Addresses,
    pinned: Addresses,
    within: IPv4Network | None = None,
    quorum: int = 2,
) -> dict[Half, IPv4Interface]:
    """Give each half of each segment a subnet, in which a node's number is its host number.

    Addresses in `keep` stay where `quorum` ends agree on their subnet, and follow a cable into a
    node's other port. `pinned` ones stay even alone. New subnets come from `within`, if given.
    """
    groups = _subnet_groups(wiring)
    subnets: dict[int, IPv4Network] = {}
    old = {**keep, **pinned}
    for index, subnet in _reusable_subnets(groups, old, pinned, quorum):
        in_use = any(other_use.blocks(subnet) for other_use in used)
        clash = in_use or any(map(subnet.overlaps, subnets.values()))
        if index not in subnets and not clash and _host_count(subnet) >= len(groups[index]):
            subnets[index] = subnet
    avoided = [*(other_use.network for other_use in used), *subnets.values()]
    free = (subnet for subnet in _pool(within) if not any(map(subnet.overlaps, avoided)))
    waiting = [index for index in range(len(groups)) if index not in subnets]
    if within:  # ring recipes count their links round the ring, on half A
        waiting.sort(
            key=lambda index: (groups[index][0].side, _place_in_ring(wiring, groups[index]))
        )
    subnets |= zip(waiting, free, strict=False)
    if len(subnets) < len(groups):
        summary = "Every private range is in use on these nodes."
        if within:
            summary = f"{within} does not hold {counted(len(waiting), 'free /24 subnet')}."
        raise Problem("plan.space", summary, "Choose another range, or edit the plan by hand.")
    addresses: dict[Half, IPv4Interface] = {}
    for index, halves in enumerate(groups):
        addresses |= _assign_hosts(subnets[index], halves, numbers, old)
    return addresses


def _subnet_groups(wiring: Wiring) -> list[list[Half]]:
    """Return the groups of halves that each share one subnet."""
    return [segment.halves(side) for segment in wiring.segments for side in HALVES]


def read_range(text: str) -> IPv4Network:
    """Parse a range that a person typed. Raise unless it is private and of a usable size."""
    try:
        within = IPv4Network("".join(text.split()), strict=False)
    except ValueError:
        summary = f"“{text[:60]}” is not a range."
        raise Problem("plan.range", summary, "Write it like 10.10.0.0/16.") from None
    if not 8 <= within.prefixlen <= 23:
        size = "wide" if within.prefixlen < 8 else "narrow"
        summary = f"{within} is too {size}: each cable takes two /24 subnets."
        raise Problem("plan.range", summary, "Give a range from /8 to /23, like 10.10.0.0/16.")
    if is_public(within):
        summary = f"{within} is not a private range. {PUBLIC_HARM}"
        raise Problem("plan.range", summary, f"Give a range within {PRIVATE}, like 10.10.0.0/16.")
    return within


def is_public(subnet: IPv4Network) -> bool:
    return not (subnet.is_private or subnet.subnet_of(SHARED_SPACE))


def public_faults(addresses: Addresses) -> list[Result]:
    """Return a warning if some of these addresses belong to the internet."""
    public = [half for half, address in addresses.items() if is_public(address.network)]
    if not public:
        return []
    subnets = list(dict.fromkeys(addresses[half].network for half in public))
    summary = f"{listed(subnets)} {'are' if subnets[1:] else 'is'} not private."
    fix = f"Choose addresses within {PRIVATE}."
    return [Result("plan.public", "warn", nodes_of(public), summary, fix, PUBLIC_HARM)]


def read_plan(typed: dict[str, Any], current: Plan | None) -> Plan:
    """Parse a plan that a person typed. Refuse a public subnet, unless the current plan has it."""
    plan = Plan.from_json(typed)
    known = {address.network for address in current.addresses.values()} if current else set()
    new = {
        half: address for half, address in plan.addresses.items() if address.network not in known
    }
    faults = public_faults(new)
    if faults:
        raise Problems([replace(fault, status="fail") for fault in faults])
    return plan


def _pool(within: IPv4Network | None) -> Iterator[IPv4Network]:
    if within:  # links are counted from 1
        subnets = within.subnets(new_prefix=24)
        zeroth = next(subnets)
        return chain(subnets, [zeroth]) if within.prefixlen <= 16 else chain([zeroth], subnets)
    return (subnet for text in POOLS for subnet in IPv4Network(text).subnets(new_prefix=24))


def _place_in_ring(wiring: Wiring, halves: list[Half]) -> int:
    first, *_, last = sorted(wiring.cable_order.index(half.node) for half in halves)
    return first if last - first == 1 else last


def _on_other_port(half: Half) -> Half:
    return half._replace(port=1 - half.port)


def _reusable_subnets(
    groups: list[list[Half]], old: Addresses, pinned: Addresses, quorum: int
) -> list[tuple[int, IPv4Network]]:
    """Return each group's index with the subnets that it could keep, the best supported first."""
    ranked = []
    for index, halves in enumerate(groups):
        ranked += [((0, 0, 0), index, pinned[half].network) for half in halves if half in pinned]
        stay = Counter(old[half].network for half in halves if half in old)
        movers = (
            half
            for half in halves
            if _on_other_port(half) in old and _on_other_port(half) not in pinned
        )
        follow = Counter(old[_on_other_port(half)].network for half in movers)
        for subnet, votes in (stay + follow).items():
            if votes >= quorum and (stay[subnet] or votes > 1):
                rank = (1 if stay[subnet] > 1 else 2, -votes, -stay[subnet])
                ranked.append((rank, index, subnet))
    return [(index, subnet) for _, index, subnet in sorted(ranked, key=lambda entry: entry[:2])]


def _host_count(subnet: IPv4Network) -> int:
    return subnet.num_addresses - (2 if subnet.prefixlen < 31 else 0)


def _assign_hosts(
    subnet: IPv4Network, halves: list[Half], numbers: Mapping[str, int], old: Addresses
) -> dict[Half, IPv4Interface]:
    """Give each half its old address, else that of its node's other port, else a new one."""
    given: dict[Half, IPv4Interface] = {}
    for sources in (halves, map(_on_other_port, halves)):
        for half, address in zip(halves, map(old.get, sources), strict=True):
            if address and address.network == subnet and address not in given.values():
                given.setdefault(half, address)
    for half in halves:
        if half not in given:
            taken = {address.ip for address in given.values()}
            own = subnet.network_address + numbers[half.node]
            if own in taken or own >= subnet.broadcast_address:
                own = next(host for host in subnet.hosts() if host not in taken)
            given[half] = IPv4Interface((own, subnet.prefixlen))
    return {half: given[half] for half in halves}


def nvidia_ring(wiring: Wiring) -> Plan:
    """Return the addresses of NVIDIA's three-node playbook, with jumbo frames."""
    if wiring.layout != "ring" or len(wiring.nodes) != 3:
        summary = "NVIDIA's ring plan is for three nodes in a ring."
        raise Problem("plan.preset", summary, "Use the automatic plan.")
    order = wiring.nodes if misplaced(wiring) else wiring.cable_order
    addresses = {}
    for segment in wiring.segments:
        first, second = sorted(segment.ends, key=lambda end: order.index(end.node))
        octet = NVIDIA_RING_THIRD_OCTETS[order.index(first.node), order.index(second.node)]
        for host, end in enumerate((first, second), 1):
            for offset, half in enumerate(end.halves):
                addresses[half] = IPv4Interface(f"192.168.{octet + offset}.{host}/24")
    return Plan(addresses, origin="nvidia-ring")


def faults_of(plan: Plan, wiring: Wiring, used: Sequence[UsedRange]) -> list[Result]:
    """Return the plan's faults. With a `fail` it cannot work; with a `warn` it can."""
    cabled = wiring.halves
    faults = [
        _fault(f"{half} has no address.", half) for half in cabled if half not in plan.addresses
    ]
    faults += [
        _fault(f"{half} leads to no other node.", half)
        for half in plan.addresses
        if half not in cabled
    ]
    return faults or [
        *_address_faults(plan, used),
        *_subnet_faults(plan, wiring),
        *public_faults(plan.addresses),
    ]


def _fault(summary: str, *halves: Half) -> Result:
    fix = "Choose other addresses, or use the automatic plan."
    return Result("plan.valid", "fail", nodes_of(halves), summary, fix)


def _address_faults(plan: Plan, used: Sequence[UsedRange]) -> Iterator[Result]:
    holders: dict[object, Half] = {}
    for half, address in plan.addresses.items():
        subnet = address.network
        edges = (subnet.network_address, subnet.broadcast_address)
        edge = subnet.prefixlen < 31 and address.ip in edges
        special = (
            address.is_loopback
            or address.is_multicast
            or address.is_link_local
            or address.is_reserved
        )
        if edge or special or subnet.prefixlen < 8:
            yield _fault(f"{address} cannot be the address of {half}.", half)
        other = holders.setdefault(address.ip, half)
        if other != half:
            yield _fault(f"{other} and {half} both have {address.ip}.", other, half)
    for subnet in dict.fromkeys(address.network for address in plan.addresses.values()):
        other_use = next((other_use for other_use in used if other_use.blocks(subnet)), None)
        if other_use:
            summary = (
                f"{subnet} collides with {other_use.network}, {other_use.use} on {other_use.node}."
            )
            yield _fault(summary, Half(other_use.node, 0, ""))


def _subnet_faults(plan: Plan, wiring: Wiring) -> Iterator[Result]:
    groups = _subnet_groups(wiring)
    for halves in groups:
        if len({plan.addresses[half].network for half in halves}) > 1:
            held = listed(f"{half} ({plan.addresses[half]})" for half in halves)
            yield _fault(f"{held} are linked, but not in one subnet.", *halves)
    for (a, *_), (b, *_) in combinations(groups, 2):
        subnet = plan.addresses[a].network
        if not subnet.overlaps(plan.addresses[b].network):
            continue
        if a.end != b.end:
            yield _fault(f"{a} and {b} are on different cables, but share {subnet}.", a, b)
        else:
            summary = f"Both halves (the two interfaces) of {a.end} are in {subnet}."
            why = "It can work, but routes and ARP cannot tell the halves apart."
            fix = "Give each half a subnet of its own."
            yield Result("plan.halves", "warn", (a.node,), summary, fix, why)
