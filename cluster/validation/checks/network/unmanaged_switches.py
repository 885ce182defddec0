"""Infers faults between switches that Patchbay cannot log in to, from what the nodes see."""

from collections.abc import Iterator

from cluster.network.probing import bandwidth_plan
from cluster.network.probing.partition import split
from cluster.network.wiring import End, Segment, nodes_of
from cluster.results import Result, Status
from cluster.text import listed
from cluster.validation.checks import slow_link_causes
from cluster.validation.checks.check import TRAFFIC, check, finding
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow
from cluster.validation.checks.sources import GUIDE

DETOUR = 10  # Gb/s: no more fits through a LAN, or a switch's CPU
HALF_RATE = (85, 115)

UNBLOCK = (
    "If both switches have a LAN uplink,"
    " their loop protection (RSTP) has likely blocked the link that joins them: raise the path"
    " cost of one uplink (on a MikroTik, path-cost and internal-path-cost 200000000)."
)
JUMBO = (
    "Otherwise let both ports of that link pass frames of 9216 bytes (on a MikroTik,"
    " the setting is l2mtu)."
)
JOIN = (
    "Check the cable between the switches, force 200G on both its ports,"
    " and put them in the nodes' bridge and VLAN."
)
OFFLOAD = "On both switches, put that link's port in the nodes' bridge, with hardware offload on."
UNCAP = (
    "Force 200G on both ports of that link, and take any speed limit off them (a queue shaper,"
    " such as egress-rate-queue3)."
)


def _shared(evidence: Evidence) -> list[Segment]:
    return [
        segment for segment in evidence.wiring.segments if segment.switched and segment.ends[3:]
    ]


def _between(evidence: Evidence, sides: tuple[list[End], list[End]]) -> str:
    places = bandwidth_plan.recorded_places(evidence.wiring)

    def name(ends: list[End]) -> str:
        known = {places.get(end, "") for end in ends}
        switch = f" (on {min(known)})" if len(known) == 1 and all(known) else ""
        return listed(nodes_of(ends)) + switch

    return f"between {name(sides[0])} on one side and {name(sides[1])} on the other"


def _by_pings(evidence: Evidence, segment: Segment) -> Result | None:
    paths = [path for path in evidence.probes.paths if path.near.end in segment.ends]
    for full_size, what, fix in (
        (False, "Nothing passes", JOIN),
        (True, "No jumbo frame passes", f"{UNBLOCK} {JUMBO}"),
    ):
        lost = {path.ends for path in paths if path.is_silent(evidence.facts, full_size)}
        sides = split({path.ends for path in paths}, lost)
        if sides:
            summary = (
                f"{what} {_between(evidence, sides)}, and all is well within each group."
                " The fault is on the path between two switches."
            )
            return finding("fail", segment.ends, summary, fix)
    return None


def _cause(worst: Flow) -> tuple[str, str]:
    gbps = worst.gbps or 0
    if gbps < DETOUR and worst.resent:
        cause = "A switch likely forwards it in its CPU, as it does for a port in a second bridge."
        return cause, OFFLOAD
    if gbps < DETOUR:
        return "It likely takes a detour over the LAN.", UNBLOCK
    if HALF_RATE[0] < gbps < HALF_RATE[1]:
        cause = "The link between two switches likely runs at 100G, or a queue shaper caps it."
        return cause, UNCAP
    fix = (
        "Stop other traffic between the switches and measure again."
        " Then look at that link's error counters."
    )
    return "The link between two switches is likely busy, or loses packets.", fix


def _by_flows(evidence: Evidence, segment: Segment) -> Result | None:
    flows = [flow for flow in evidence.measured if flow.source in segment.ends]
    slow = [flow for flow in flows if slow_link_causes.falls_short(evidence, flow)]
    sides = split({flow.ends for flow in flows}, {flow.ends for flow in slow})
    if not sides:
        return None
    worst = min(slow, key=lambda flow: flow.gbps or 0)
    # A reading with a status of its own points to other traffic, not to a fault.
    if slow_link_causes.reading_of(worst, switched=True).status:
        return None
    cause, fix = _cause(worst)
    status: Status = "fail" if (worst.gbps or 0) < slow_link_causes.USABLE else "warn"
    summary = (
        f"Traffic {_between(evidence, sides)} falls to {worst.gbps:.1f} Gb/s,"
        " and is healthy within each group."
    )
    return finding(status, segment.ends, f"{summary} {cause}", fix)


@check(
    "inferred.trunk",
    "The nodes on the switch do not fall into two groups that reach each other badly.",
    "Every model that spans both groups sends its traffic between them.",
    (*TRAFFIC, "rdma.resent"),
    lambda evidence: bool(_shared(evidence)),
    rule=(
        "With four or more nodes on a switch:"
        " pings, jumbo pings or bandwidth tests fail between two groups of two or more,"
        " and pass within each. The rate and the resends then tell the likely cause."
    ),
    source=GUIDE,
)
def trunk(evidence: Evidence) -> Iterator[Result]:
    for segment in _shared(evidence):
        fault = _by_pings(evidence, segment) or _by_flows(evidence, segment)
        if fault:
            yield fault
