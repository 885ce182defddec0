"""Checks that nodes that share no cable reach each other through the nodes between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cluster.network.addresses import forwarding, netplan
from cluster.network.addresses.routing import needs_routes
from cluster.network.probing.packet_path import Crossing, Trip, follow
from cluster.nodes.facts.network import firewall
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import NOT_INSTALLED
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import (
    APPLY_AGAIN,
    check,
    finding,
    has_links,
    needs_apply,
)
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import OWN, github

RING_HOSTS = github("FujitsuPolycom/sparkring", 95)


def _is_routed(evidence: Evidence) -> bool:
    return bool(evidence.plan and evidence.plan.routes) and has_links(evidence)


@check(
    "route.distant",
    "Every node has its routes to the nodes that it shares no cable with.",
    "Without these routes, neighbours answer,"
    " but traffic for the nodes beyond them goes to the LAN.",
    ("route.saved",),
    lambda evidence: has_links(evidence) and needs_routes(evidence.wiring),
    rule=(
        "Fails when a planned route is missing on a port with a link."
        " With none planned or found, a note."
    ),
    source=RING_HOSTS,
)
def distant(evidence: Evidence) -> Iterator[Result]:
    if not (evidence.plan and evidence.plan.routes):
        if not evidence.probes.relays:
            summary = (
                "Nodes that share no cable have no routes to each other."
                " Some ring recipes need them."
            )
            fix = "Apply the automatic network plan, which adds them."
            yield finding("info", evidence.facts, summary, fix, "apply")
        return
    for end in evidence.ports:
        lost = [
            route
            for half, function in evidence.linked(end).items()
            for route in evidence.plan.routes_by(half)
            if not evidence.facts[end.node].has_route(function.name, route.to, route.via)
        ]
        if lost:
            words = listed(f"{route.to} via {route.via}" for route in lost)
            yield needs_apply("fail", [end], f"{end} is missing its route to {words}.")


@check(
    "route.transit",
    "Every route through a neighbour arrives.",
    "Neighbours answer and the nodes beyond them do not, which looks like a dead cable.",
    ("route.saved",),
    applies=lambda evidence: bool(evidence.probes.relays),
    rule=(
        "Pings each 200G address that is routed through a neighbour,"
        " and follows a lost one to a missing route, forwarding that is off or a firewall."
        " Fails where the plan has routes; otherwise warns."
    ),
    source=RING_HOSTS,
)
def transit(evidence: Evidence) -> Iterator[Result]:
    facts = evidence.facts
    lost = [
        Trip(relay.near, relay.far, relay.target)
        for relay in evidence.probes.relays
        if facts[relay.near].raw.commands[relay.name].code not in (0, NOT_INSTALLED)
    ]
    faults = transit_faults(facts, lost)
    # A dead cable or a missing route has its own finding, and cuts every way that leads over it.
    lacks_route = any(result.is_problem for result in distant.judge(evidence))
    if faults and (lacks_route or evidence.ports != evidence.wiring.ends):
        faults = [
            fault for fault in faults if fault.check in ("route.forwarding", "route.firewall")
        ]
        if not faults:
            summary = "Routes through neighbours can be judged once every link and route is there."
            yield finding("skip", facts, summary)
    for fault in faults:
        yield replace(fault, check="", status="fail" if _is_routed(evidence) else "warn")


def transit_faults(facts: Facts, lost: Sequence[Trip]) -> list[Result]:
    """Return one finding for each node that stops these pings, on their way there or back."""
    faults: dict[tuple[str, tuple[str, ...]], Result] = {}
    unexplained: list[tuple[Trip, list[str]]] = []
    for trip in lost:
        there = follow(facts, trip.near, trip.target)
        ways = [(there, trip.target)]
        if there.source and not there.stuck_at:
            ways.append((follow(facts, trip.far, there.source), there.source))
        crossings = [crossing for way, _ in ways for crossing in way.crossings]
        effect = f"{trip.near} gets no answer from {trip.far} ({trip.target})"
        causes = [
            cause
            for crossing in crossings
            if (cause := _obstacle(facts[crossing.node], crossing, effect))
        ]
        for node, address in ((way.stuck_at, address) for way, address in ways if way.stuck_at):
            summary = (
                f"{node} has no route over the 200G network that leads to {address}, so {effect}."
            )
            causes.append(
                Result("route.distant", "fail", (node,), summary, APPLY_AGAIN, repair="apply")
            )
        for cause in causes:
            faults.setdefault((cause.check, cause.nodes), cause)
        if not causes:
            through = list(dict.fromkeys(crossing.node for crossing in crossings))
            unexplained.append((trip, through or [trip.far]))
    return [*faults.values(), *_suspects(unexplained)]


def _obstacle(node: NodeFacts, crossing: Crossing, effect: str) -> Result | None:
    name, inward, outward = crossing
    if node.forwards(inward) is False:
        summary = f"Forwarding is off on {name} ({inward}), so {effect}."
        fix = (
            f"{APPLY_AGAIN} If it goes off again,"
            f" look for what sets net.ipv4.ip_forward=0 on {name}."
        )
        return Result("route.forwarding", "fail", (name,), summary, fix, repair="apply")
    rule = firewall.transit_filter(node.raw, inward, outward)
    if rule:
        summary = (
            f"The firewall on {name} drops what should pass from {inward} to {outward} ({rule}),"
            f" so {effect}."
        )
        if firewall.USER_CHAIN in rule or rule.startswith("Docker"):
            fix = (
                f"{APPLY_AGAIN} It accepts that traffic first in the {firewall.USER_CHAIN} chain,"
                " at every boot."
            )
            return Result("route.firewall", "fail", (name,), summary, fix, repair="apply")
        fix = (
            f"In the firewall of {name}, accept forwarding between its 200G interfaces, both ways."
        )
        if "ufw" in rule:
            fix += f" With ufw: `sudo ufw route allow in on {inward} out on {outward}`."
        return Result("route.firewall", "fail", (name,), summary, fix)
    return None


def _suspects(lost: list[tuple[Trip, list[str]]]) -> Iterator[Result]:
    """Yield a finding for each of the fewest nodes that all these pings pass through."""
    while lost:
        node = Counter(name for _, through in lost for name in through).most_common(1)[0][0]
        trip = next(trip for trip, through in lost if node in through)
        summary = (
            f"{trip.near} routes {trip.far} ({trip.target}) through {node}, and gets no answer."
        )
        fix = (
            f"Look for a firewall on {node} (`sudo nft list ruleset`)."
            " It must accept traffic between the 200G interfaces,"
            f" which with Docker takes a rule in the {firewall.USER_CHAIN} chain."
        )
        yield Result("route.transit", "fail", (node,), summary, fix)
        lost = [(trip, through) for trip, through in lost if node not in through]


@check(
    "route.saved",
    "Routes, forwarding and the firewall's rules for them survive a reboot.",
    "Distant nodes answer today, and stop after the next reboot or start of Docker.",
    applies=_is_routed,
    rule=(
        "Warns when no file holds a planned route or turns forwarding on,"
        " or the firewall's rules are not in place."
    ),
    source=OWN,
)
def saved(evidence: Evidence) -> Iterator[Result]:
    plan = evidence.plan
    assert plan
    for name, node in evidence.facts.items():
        if not node.config:
            summary = f"Whether {name}'s routes survive a reboot could not be read without root."
            yield finding("unknown", [name], summary)
            continue
        own = {
            half: function.interface
            for half in plan.on(name)
            if (function := evidence.function(half))
        }
        lacks = [
            f"its route to {route.to}"
            for half, interface in own.items()
            for route in plan.routes_by(half)
            if (route.to, route.via) not in node.saved(interface).routes
        ]
        if plan.forwards(name):
            names = {half: interface.name for half, interface in own.items()}
            sysctl = node.raw.text(netplan.SYSCTL_PATH)
            if any(f"/{interface}/forwarding = 1" not in sysctl for interface in names.values()):
                lacks.append("forwarding")
            pairs = forwarding.forwarded_pairs(names)
            blocked = any(firewall.lacks_forward_rule(node.raw, *pair) for pair in pairs)
            if blocked or not firewall.forward_unit_enabled(node.raw):
                lacks.append(f"its rules in the firewall's {firewall.USER_CHAIN} chain")
        if lacks:
            summary = f"After a reboot or a start of Docker, {name} may lack {listed(lacks)}."
            yield needs_apply("warn", [name], summary)
