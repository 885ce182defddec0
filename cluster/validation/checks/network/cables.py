"""Checks that each cable is plugged in, and in the right port."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from ipaddress import IPv4Network
from itertools import combinations

from cluster.network.cabling.advice import advise, move
from cluster.network.ports import States, cabled_without_link, states_of
from cluster.network.wiring import SWITCH, Cable, End, Wiring, all_ports, nodes_of
from cluster.nodes.facts.node import Facts
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import TRAFFIC, always, check, finding, several_nodes
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, NVIDIA, OWNERS, github

ALL_ABOVE = ("cables", "link", "address", "route", "mtu", "gid", *TRAFFIC)
REDISCOVER = (
    "If you want the new wiring, find the cables again on the Cables page,"
    " then apply the network plan."
)


@check(
    "nic.present",
    "Every node shows its whole ConnectX-7 network card: two ports, each with two halves.",
    "With no cable in, power saving switches the card off soon after boot.",
    ALL_ABOVE,
    several_nodes,
    rule="Fails with fewer than four Mellanox PCI functions, in a cluster of two or more.",
    source=OWNERS,
)
def nic_present(evidence: Evidence) -> Iterator[Result]:
    for name, node in evidence.facts.items():
        if len(node.functions) < 4:
            shown = (
                f"only {len(node.functions)} of the 4 interfaces of its" if node.functions else "no"
            )
            fix = f"Plug its cables in and reboot {name}."
            yield finding("fail", [name], f"{name} shows {shown} ConnectX-7.", fix, "reboot")


@check(
    "cables.match",
    "Every cable is plugged in where it should be.",
    "A cable in the wrong port shows a link at 200G while its ends sit in different subnets.",
    ALL_ABOVE,
    lambda evidence: bool(evidence.wiring.cables),
    rule=(
        "Fails when a recorded cable has no link (as `link.up`),"
        " or its ends do not receive each other's frames."
    ),
    source=f"{NVIDIA}; {github('luxingcom/aicad-nccl-optimization', 1)}",
)
def cables_match(evidence: Evidence) -> Iterator[Result]:
    if evidence.seen is None:
        yield finding("unknown", evidence.facts, "Detecting the cables needs root on every node.")
        states = states_of(evidence.facts)
        for cable in _judged(evidence.wiring, evidence.facts):
            if not evidence.linked(*cable.ends):
                yield _no_link(cable, states)
        return
    yield from wiring_faults(evidence.wiring, evidence.seen, evidence.facts)


@check(
    "cables.addressed_port",
    "Every cable is in the port that holds its addresses.",
    "With the cable in the other port, the link is up at 200G,"
    " but its ends sit in different subnets.",
    ALL_ABOVE,
    rule="Fails when the far end's subnets are on this node's other port.",
    source=GUIDE,
)
def addressed_port(evidence: Evidence) -> Iterator[Result]:
    """Find moved cables without a record of the wiring: the addresses show where they were."""
    moved: dict[str, End] = {}
    for segment in evidence.wiring.segments:
        for end in segment.ends:
            theirs = {net for far in segment.ends if far != end for net in _subnets(evidence, far)}
            other_port = End(end.node, 1 - end.port)
            if not theirs & _subnets(evidence, end) and theirs & _subnets(evidence, other_port):
                moved.setdefault(end.node, end)
    for node, end in moved.items():
        summary = (
            f"The cable in {end} is in the wrong port: its addresses are on Port {1 - end.port}."
        )
        fix = (
            f"{move(evidence.wiring, end)}, then reboot {node}."
            " Or keep the wiring, and apply a new network plan."
        )
        yield finding("fail", all_ports([node]), summary, fix)


def _subnets(evidence: Evidence, end: End) -> set[IPv4Network]:
    interfaces = (
        function.interface for half in end.halves if (function := evidence.function(half))
    )
    return {
        a.network
        for i in interfaces
        for a in (*i.routable, *evidence.facts[end.node].saved(i).addresses)
    }


@check(
    "cables.layout",
    "The cables join all nodes.",
    "Nodes that share no cable cannot serve one model together.",
    ALL_ABOVE,
    always,
    rule=(
        "Fails for a node that no cable reaches, or a cable between one node's ports."
        " Warns of an open ring."
    ),
    source=NVIDIA,
)
def layout(evidence: Evidence) -> Iterator[Result]:
    if evidence.has_no_record and len(evidence.facts) < len(evidence.wiring.nodes):
        summary = "No cables are recorded, and not every node could be asked."
        yield finding("unknown", evidence.wiring.nodes, summary)
        return
    if evidence.seen is None and not evidence.wiring.cables and several_nodes(evidence):
        summary = "No cables are recorded, and detecting them needs root on every node."
        fix = "Enter each node's sudo password on that node's page."
        yield finding("unknown", evidence.wiring.nodes, summary, fix)
        return
    states = states_of(evidence.facts)
    lost = [_no_link(cable, states) for cable in _lost_cables(evidence)]
    results: list[Result] = []
    unlinked = cabled_without_link(states) if evidence.has_no_record else ()
    for result in advise(evidence.wiring, unlinked):
        if result.check == "cables.missing":
            causes = [fault for fault in lost if set(fault.nodes) & set(result.nodes)]
            results += causes or [_gap(evidence, result)]
        elif result.check != "cables.cage":
            results.append(result)
        elif not evidence.seen or not _broken(evidence.wiring, evidence.seen, evidence.facts):
            # It works as it is. A loose cable should first go back where it was.
            results.append(replace(result, status="info"))
    yield from dict.fromkeys(results)


def _gap(evidence: Evidence, recorded: Result) -> Result:
    """Return the finding for a cable that is not on record.

    It may be plugged in all the same: a new node's ports are not even switched on.
    """
    if evidence.has_no_record:
        return recorded
    again = "the cables again on the Cables page, then apply the network plan."
    for gap in advise(evidence.seen or evidence.wiring):
        if gap.check == "cables.missing" and set(gap.nodes) & set(recorded.nodes):
            return replace(recorded, fix=f"{recorded.fix} Once that is done, find {again}")
    summary = f"The cables of {listed(recorded.nodes)} are plugged in, but not all are recorded."
    return replace(recorded, summary=summary, fix=f"Find {again}", repair="discover")


def _lost_cables(evidence: Evidence) -> Iterator[Cable]:
    """Yield the unrecorded cables without a link, going by the addresses on their ports."""
    wiring = evidence.wiring
    ports = all_ports(evidence.facts)
    unlinked = [end for end in ports if not wiring.cable_at(end) and not evidence.linked(end)]
    for end in list(unlinked):
        far = next(
            (far for far in wiring.ends if _subnets(evidence, end) & _subnets(evidence, far)), None
        )
        if far:
            unlinked.remove(end)
            if far.node != end.node and not wiring.neighbours(end.node):
                yield Cable(end, switch=SWITCH)
    for near, far in combinations(unlinked, 2):
        if near.node != far.node and _subnets(evidence, near) & _subnets(evidence, far):
            yield Cable(near, far)


def wiring_faults(intended: Wiring, seen: Wiring, facts: Facts) -> list[Result]:
    return record_faults(intended, seen, states_of(facts))


def record_faults(intended: Wiring, seen: Wiring, states: States) -> list[Result]:
    """Say how what is plugged in differs from what is recorded, in the fewest moves."""
    faults = []
    nodes = nodes_of(states)
    broken = _broken(intended, seen, nodes)
    while broken:
        node = min(nodes, key=lambda name: len(_broken(intended, _swapped(seen, name), nodes)))
        left = _broken(intended, _swapped(seen, node), nodes)
        if len(left) >= len(broken):
            break
        ports = all_ports([node])
        held = list(filter(seen.cable_at, ports))
        summary = (
            f"{node}'s cables are in each other's ports."
            if held[1:]
            else f"{node}'s cable is in the wrong port."
        )
        fix = f"{move(seen, held[0])}, then reboot {node}. {REDISCOVER}"
        faults.append(finding("fail", ports, summary, fix, check="cables.match"))
        seen = _swapped(seen, node)
        broken = left
    faults += [_fault_of(cable, seen, states) for cable in broken]
    faults += _splits(intended, seen)
    for cable in seen.cables:
        if cable.a in seen.ends and not any(intended.cable_at(end) for end in cable.ends):
            summary = f"A cable from {cable} is plugged in, but not recorded."
            faults.append(
                finding("info", cable.ends, summary, REDISCOVER, "discover", "cables.extra")
            )
    return faults


def _splits(intended: Wiring, seen: Wiring) -> Iterator[Result]:
    """Find the ports of one switched network that now reach each other only in groups."""
    for segment in (segment for segment in intended.segments if segment.switched):
        parts = ([end for end in part.ends if end in segment.ends] for part in seen.segments)
        groups = [group for group in parts if len(group) > 1]
        if len(groups) > 1:
            first, *others = (listed(end.node for end in group) for group in groups)
            link = (
                f"the cable from {listed(intended.trunks)}"
                if intended.trunks
                else "the link between the switches"
            )
            summary = (
                f"{first} reach each other, but not {', nor '.join(others)}:"
                f" {link} is missing or down."
            )
            fix = (
                "Push that cable in at both switches, and force its two ports to 200G:"
                " they do not find their speed by themselves."
            )
            yield finding("fail", segment.ends, summary, fix, check="cables.match")


def _reachable_from(wiring: Wiring, end: End) -> set[End]:
    cable = wiring.cable_at(end)
    if cable and cable.switch:
        return {other.a for other in wiring.cables if other.switch == cable.switch} - {end}
    return set(cable.ends) - {end} if cable else set()


def _broken(intended: Wiring, seen: Wiring, nodes: Collection[str]) -> list[Cable]:
    def holds(cable: Cable) -> bool:
        if not seen.cable_at(cable.a):
            return False
        expected = _reachable_from(intended, cable.a)
        present = {end for end in expected if seen.cable_at(end) or not cable.switch}
        return not present or bool(present & _reachable_from(seen, cable.a))

    return [cable for cable in _judged(intended, nodes) if not holds(cable)]


def _judged(wiring: Wiring, read: Iterable[str]) -> list[Cable]:
    """Return the cables that lead to another node, and whose ends could all be read."""
    return [cable for cable in wiring.among(read).cables if cable.a in wiring.ends]


def _swapped(wiring: Wiring, node: str) -> Wiring:
    def turned(end: End) -> End:
        return End(node, 1 - end.port) if end.node == node else end

    return Wiring(
        wiring.nodes, tuple(replace(c, a=turned(c.a), b=c.b and turned(c.b)) for c in wiring.cables)
    )


def _fault_of(cable: Cable, seen: Wiring, states: States) -> Result:
    down = [end for end in cable.ends if states[end] == "off"]
    if down:
        summary = f"{listed(down)} is switched off, likely because it has no network settings."
        fix = "Apply the network plan, on the Network page."
        return finding("fail", [*down, *cable.ends], summary, fix, "apply", "link.up")
    live = [end for end in cable.ends if seen.cable_at(end)]
    if live:
        far_end = listed(sorted(_reachable_from(seen, live[0]))) or "no node of this cluster"
        summary = f"A cable should run from {cable}, but {live[0]} leads to {far_end}."
        fix = f"Plug it from {cable}. {REDISCOVER}"
        return finding("fail", cable.ends, summary, fix, check="cables.match")
    return _no_link(cable, states)


def _no_link(cable: Cable, states: States) -> Result:
    empty = [end for end in cable.ends if states[end] == "empty"]
    if empty:
        summary = f"There is no link from {cable}: the cable is unplugged at {listed(empty)}."
        fix = (
            f"Push it into {listed(empty)} until it clicks, then reboot:"
            " a cable plugged in while running is slow."
        )
    else:
        summary = f"There is no link from {cable}."
        fix = "Push both ends in until they click. If the link stays down, try another cable."
        if cable.switch:
            fix += (
                " On a switch, force the port to 200G:"
                " breakout ports do not find their speed by themselves."
            )
    why = "Nothing crosses this cable."
    return replace(finding("fail", [*empty, *cable.ends], summary, fix), check="link.up", why=why)
