"""Makes address plans, and says what is wrong with one."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Interface, IPv4Network
from itertools import chain, combinations
from typing import Any, NamedTuple

from cluster.network.cabling.advice import misplaced
from cluster.network.plan import Plan
from cluster.network.wiring import HALVES, Half, Wiring
from cluster.results import Problem, Problems, Result
from cluster.text import counted, listed

# NVIDIA's guides start at 192.168.100.0. The others are for nodes whose VPN claims all of a private range.
POOLS = (
    *("192.168.100.0/22", "192.168.104.0/21", "192.168.112.0/20", "192.168.128.0/17"),
    *("10.213.0.0/16", "172.29.0.0/16", "198.18.0.0/16"),
)
NVIDIA_RING_THIRD_OCTETS = {
    (0, 1): 0,
    (0, 2): 2,
    (1, 2): 4,
}  # half A of the cable between these nodes; B is the next
PRIVATE = "10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16"
SHARED_SPACE = IPv4Network("100.64.0.0/10")  # neither private nor on the internet
PUBLIC_HARM = "The nodes could no longer reach the internet's hosts at those addresses."

Addresses = Mapping[Half, IPv4Interface]


class Claim(NamedTuple):
    """A range that some node already uses for something other than the fabric."""

    network: IPv4Network
    node: str
    use: str
    is_route: bool = False

    def blocks(self, subnet: IPv4Network) -> bool:
        """A wider route is no obstacle to a subnet that exists, since the longer prefix wins."""
        return self.network.overlaps(subnet) and not (
            self.is_route and self.network.prefixlen < subnet.prefixlen
        )


def allocate(
    wiring: Wiring,
    claims: Sequence[Claim],
    numbers: Mapping[str, int],
    keep: Addresses,
    pinned: Addresses,
    within: IPv4Network | None = None,
    quorum: int = 2,
) -> dict[Half, IPv4Interface]:
    """A subnet for each half of each segment, the host number being the node's.

    Addresses in `keep` stay where `quorum` ends agree on their subnet, and follow a cable into a node's other port.
    `pinned` ones stay even alone. New subnets come from `within`, if that is given.
    """
    lanes = [segment.halves(side) for segment in wiring.segments for side in HALVES]
    subnets: dict[int, IPv4Network] = {}
    old = {**keep, **pinned}
    for index, subnet in _wishes(lanes, old, pinned, quorum):
        clash = any(claim.blocks(subnet) for claim in claims) or any(
            map(subnet.overlaps, subnets.values())
        )
        if index not in subnets and not clash and _room(subnet) >= len(lanes[index]):
            subnets[index] = subnet
    avoided = [*(claim.network for claim in claims), *subnets.values()]
    free = (subnet for subnet in _pool(within) if not any(map(subnet.overlaps, avoided)))
    waiting = [index for index in range(len(lanes)) if index not in subnets]
    if within:  # ring recipes count their links round the ring, on half A
        waiting.sort(key=lambda index: (lanes[index][0].side, _place_in_ring(wiring, lanes[index])))
    subnets |= zip(waiting, free, strict=False)
    if len(subnets) < len(lanes):
        summary = "Every private range is in use on these nodes."
        if within:
            summary = f"{within} does not hold {counted(len(waiting), 'free /24 subnet')}."
        raise Problem("plan.space", summary, "Choose another range, or edit the plan by hand.")
    return {
        h: a
        for index, halves in enumerate(lanes)
        for h, a in _number(subnets[index], halves, numbers, old).items()
    }


def read_range(text: str) -> IPv4Network:
    """As a person typed it."""
    try:
        within = IPv4Network("".join(text.split()), strict=False)
    except ValueError:
        raise Problem(
            "plan.range", f"“{text[:60]}” is not a range.", "Write it like 10.10.0.0/16."
        ) from None
    if not 8 <= within.prefixlen <= 23:
        summary = (
            f"{within} is too {'wide' if within.prefixlen < 8 else 'narrow'}: each half of a cable"
            " takes a /24."
        )
        raise Problem("plan.range", summary, "Give a range from /8 to /23, like 10.10.0.0/16.")
    if is_public(within):
        summary = f"{within} is not a private range. {PUBLIC_HARM}"
        raise Problem("plan.range", summary, f"Give a range within {PRIVATE}, like 10.10.0.0/16.")
    return within


def is_public(subnet: IPv4Network) -> bool:
    return not (subnet.is_private or subnet.subnet_of(SHARED_SPACE))


def public_faults(plan: Plan) -> list[Result]:
    """Return a warning if the plan has subnets that belong to the internet."""
    public = {
        half: address.network
        for half, address in plan.addresses.items()
        if is_public(address.network)
    }
    if not public:
        return []
    nodes, subnets = (
        tuple(dict.fromkeys(half.node for half in public)),
        list(dict.fromkeys(public.values())),
    )
    summary = f"{listed(subnets)} {'are' if subnets[1:] else 'is'} not private."
    return [
        Result(
            "plan.public",
            "warn",
            nodes,
            summary,
            f"Choose addresses within {PRIVATE}.",
            PUBLIC_HARM,
        )
    ]


def read_plan(typed: dict[str, Any], in_force: Plan | None) -> Plan:
    """Read a plan that a person typed. A public subnet is refused, unless the cluster has it already."""
    plan = Plan.from_json(typed)
    known = {address.network for address in in_force.addresses.values()} if in_force else set()
    faults = public_faults(
        Plan({h: a for h, a in plan.addresses.items() if a.network not in known})
    )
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


def _twin(half: Half) -> Half:
    return half._replace(port=1 - half.port)


def _wishes(
    lanes: list[list[Half]], old: Addresses, pinned: Addresses, quorum: int
) -> list[tuple[int, IPv4Network]]:
    """Each lane's index with the subnets that it could keep, the best claims first."""
    wishes = []
    for index, halves in enumerate(lanes):
        wishes += [((0, 0, 0), index, pinned[half].network) for half in halves if half in pinned]
        stay = Counter(old[half].network for half in halves if half in old)
        movers = (half for half in halves if _twin(half) in old and _twin(half) not in pinned)
        follow = Counter(old[_twin(half)].network for half in movers)
        for subnet, votes in (stay + follow).items():
            if votes >= quorum and (stay[subnet] or votes > 1):
                wishes.append(
                    ((1 if stay[subnet] > 1 else 2, -votes, -stay[subnet]), index, subnet)
                )
    return [(index, subnet) for _, index, subnet in sorted(wishes, key=lambda wish: wish[:2])]


def _room(subnet: IPv4Network) -> int:
    return subnet.num_addresses - (2 if subnet.prefixlen < 31 else 0)


def _number(
    subnet: IPv4Network, halves: list[Half], numbers: Mapping[str, int], old: Addresses
) -> dict[Half, IPv4Interface]:
    given: dict[Half, IPv4Interface] = {}
    for half, source in (
        *zip(halves, halves, strict=True),
        *((half, _twin(half)) for half in halves),
    ):
        if (
            half not in given
            and source in old
            and old[source].network == subnet
            and old[source] not in given.values()
        ):
            given[half] = old[source]
    for half in halves:
        if half not in given:
            taken = {address.ip for address in given.values()}
            own = subnet.network_address + numbers[half.node]
            if own in taken or own >= subnet.broadcast_address:
                own = next(host for host in subnet.hosts() if host not in taken)
            given[half] = IPv4Interface((own, subnet.prefixlen))
    return {half: given[half] for half in halves}


def nvidia_ring(wiring: Wiring) -> Plan:
    """The addresses of NVIDIA's three-node playbook, with jumbo frames."""
    if wiring.layout != "ring" or len(wiring.nodes) != 3:
        raise Problem(
            "plan.preset",
            "NVIDIA's ring plan is for three nodes in a ring.",
            "Use the automatic plan.",
        )
    order = wiring.nodes if misplaced(wiring) else wiring.cable_order
    addresses = {}
    for segment in wiring.segments:
        first, second = sorted(segment.ends, key=lambda end: order.index(end.node))
        octet = NVIDIA_RING_THIRD_OCTETS[order.index(first.node), order.index(second.node)]
        for host, end in enumerate((first, second), 1):
            for offset, half in enumerate(end.halves):
                addresses[half] = IPv4Interface(f"192.168.{octet + offset}.{host}/24")
    return Plan(addresses, origin="nvidia-ring")


def faults_of(plan: Plan, wiring: Wiring, claims: Sequence[Claim]) -> list[Result]:
    """A `fail` cannot work. A `warn` can."""
    cabled = [half for end in wiring.ends for half in end.halves]
    faults = [
        _fault(f"{half} has no address.", half) for half in cabled if half not in plan.addresses
    ]
    faults += [
        _fault(f"{half} leads to no other member.", half)
        for half in plan.addresses
        if half not in cabled
    ]
    return faults or [
        *_address_faults(plan, claims),
        *_subnet_faults(plan, wiring),
        *public_faults(plan),
    ]


def _fault(summary: str, *halves: Half) -> Result:
    nodes = tuple(dict.fromkeys(half.node for half in halves))
    return Result(
        "plan.valid", "fail", nodes, summary, "Choose other addresses, or use the automatic plan."
    )


def _address_faults(plan: Plan, claims: Sequence[Claim]) -> Iterator[Result]:
    holders: dict[object, Half] = {}
    for half, address in plan.addresses.items():
        subnet = address.network
        edge = subnet.prefixlen < 31 and address.ip in (
            subnet.network_address,
            subnet.broadcast_address,
        )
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
        claim = next((claim for claim in claims if claim.blocks(subnet)), None)
        if claim:
            summary = f"{subnet} collides with {claim.network}, {claim.use} on {claim.node}."
            yield _fault(summary, Half(claim.node, 0, ""))


def _subnet_faults(plan: Plan, wiring: Wiring) -> Iterator[Result]:
    lanes = [segment.halves(side) for segment in wiring.segments for side in HALVES]
    for halves in lanes:
        if len({plan.addresses[half].network for half in halves}) > 1:
            held = listed(f"{half} ({plan.addresses[half]})" for half in halves)
            yield _fault(f"{held} are linked, but not in one subnet.", *halves)
    for (a, *_), (b, *_) in combinations(lanes, 2):
        subnet = plan.addresses[a].network
        if not subnet.overlaps(plan.addresses[b].network):
            continue
        if a.end != b.end:
            yield _fault(f"{a} and {b} are on different cables, but share {subnet}.", a, b)
        else:
            summary = f"Both halves of {a.end} are in {subnet}."
            why = "It can work, but routes and ARP cannot tell the halves apart."
            yield Result(
                "plan.halves",
                "warn",
                (a.node,),
                summary,
                "Give each half a subnet of its own.",
                why,
            )
