"""Checks each link's measured speed. A throttled link looks healthy in every status tool."""

from collections.abc import Iterator
from dataclasses import replace

from cluster.network.probing.bandwidth_plan import SLOW_MICROSECONDS
from cluster.network.probing.fault_location import culprits
from cluster.network.wiring import End, nodes_of
from cluster.nodes.facts.network.congestion import RESENDS
from cluster.nodes.facts.system import kernel_log
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks import slow_link_causes
from cluster.validation.checks.check import check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow
from cluster.validation.checks.slow_link_causes import HEALTHY, USABLE, falls_short
from cluster.validation.checks.sources import GUIDE, NVIDIA, OWN, OWNERS, forum
from cluster.validation.checks.speed.counters import DROPS_A_CHANGE, growth

RECORDED = "bandwidth.recorded"


def is_slow_link(result: Result) -> bool:
    """Say whether this is a slow reading, of this run or on record from an earlier one."""
    return result.check in ("bandwidth", RECORDED) and result.status in ("fail", "warn")


def _place(evidence: Evidence, ends: tuple[End, ...]) -> str:
    if len(ends) == 1:
        return f"The link from {evidence.wiring.cable_at(ends[0])}"
    nodes = nodes_of(ends)
    if len(nodes) == 1:
        return f"Every link of {nodes[0]}"
    if all(map(evidence.on_switch, ends)):
        return f"The way through the switch between {listed(nodes)}"
    if len(ends) == 2:
        return f"The link between {listed(ends)}"
    return f"Every link between {listed(nodes)}"


def _blamed(evidence: Evidence, slow: list[Flow]) -> Iterator[tuple[tuple[End, ...], list[Flow]]]:
    """Yield the ports that account for the slow flows, with those flows.

    Nodes whose card is slow even to itself come first: on a pair, nothing else can tell which end
    it is.
    """
    tested = {flow.ends for flow in evidence.measured}
    for node, gbps in evidence.loopback.items():
        own = [flow for flow in evidence.measured if node in nodes_of(flow.ends)]
        if own and slow_link_causes.is_throttled(gbps):
            yield tuple(sorted({end for flow in own for end in flow.ends if end.node == node})), own
            slow = [flow for flow in slow if flow not in own]
    for ends in culprits(evidence.wiring, tested, {flow.ends for flow in slow}):
        yield ends, [flow for flow in slow if flow.ends & set(ends)]


@check(
    "bandwidth",
    "Every cable carries its full bandwidth each way.",
    "A model that spans several nodes runs only as fast as the slowest link.",
    ("latency", "rdma.resent", "cables.hotplug", "congestion"),
    lambda evidence: bool(evidence.flows),
    rule=(
        f"Full validation: ib_write_bw on both halves at once. Fails below {USABLE} Gb/s; with"
        f" jumbo frames, warns below {HEALTHY}. The likely cause is taken from the readings below."
    ),
    source=f"NVIDIA Sync passes {HEALTHY}; {NVIDIA} want {USABLE} of NCCL; {GUIDE} measures 196",
)
def bandwidth(evidence: Evidence) -> Iterator[Result]:
    unmeasured = {
        (flow.ends, flow.trouble): flow
        for flow in reversed(evidence.flows or ())
        if flow.gbps is None
    }
    for flow in reversed(unmeasured.values()):
        summary = (
            f"The bandwidth between {flow.source} and {flow.target} could not be measured:"
            f" {flow.trouble}"
        )
        yield finding("unknown", flow.test, summary, "Fix that, and validate again.")
    slow = [flow for flow in evidence.measured if falls_short(evidence, flow)]
    for ends, flows in _blamed(evidence, slow):
        worst = min(flows, key=lambda flow: flow.gbps or 0)
        reading = slow_link_causes.reading_of(worst, evidence.on_switch(worst.source))
        figures = [" + ".join(f"{gbps:.1f}" for gbps in worst.halves.values())]
        if worst.alone:
            figures.append(listed(f"{gbps:.1f}" for gbps in worst.alone.values()) + " alone")
        figures += [
            f"{name} rose by {worst.counters[name]:,}"
            for name in RESENDS
            if worst.counters.get(name)
        ]
        summary = (
            f"{_place(evidence, ends)} is slow: {worst.gbps:.1f} Gb/s ({'; '.join(figures)}),"
            f" where {HEALTHY} or more is healthy. {reading.cause}"
        )
        status = reading.status or ("fail" if (worst.gbps or 0) < USABLE else "warn")
        fix = reading.fix.format(nodes=listed(nodes_of(ends)))
        yield finding(status, ends, summary.strip(), fix, reading.repair)


def _on_record(evidence: Evidence) -> list[Result]:
    """Return the earlier slow readings of links that still exist and were not measured again."""
    measured = {end for flow in evidence.measured for end in flow.ends}
    waiting = {end.key for end in evidence.wiring.ends if end not in measured}
    slow = filter(is_slow_link, evidence.earlier)
    accepted = (
        replace(r, status="warn", accepted="")
        for r in evidence.earlier
        if r.check == RECORDED and r.accepted
    )
    return [result for result in (*slow, *accepted) if waiting & set(result.ends)]


@check(
    RECORDED,
    "No link was slow when it was last measured.",
    "A quick validation measures no bandwidth, so it cannot tell whether the link is fast again.",
    ("rdma.resent", "cables.hotplug"),
    lambda evidence: bool(_on_record(evidence)),
    rule=(
        "A link that a full validation found slow keeps that fault or warning,"
        " until a full validation measures it again."
    ),
    source=OWN,
)
def recorded(evidence: Evidence) -> Iterator[Result]:
    for result in _on_record(evidence):
        if result.check != RECORDED:
            fix = (
                "If you have fixed it since, measure again with a full validation. If not:"
                f" {result.fix}"
            )
            result = replace(result, summary=f"At the last measurement: {result.summary}", fix=fix)
        yield replace(result, check=RECORDED, why="", caused_by="")


@check(
    "latency",
    f"Every link answers within {SLOW_MICROSECONDS} µs.",
    "Every token waits for many small exchanges between the nodes.",
    applies=lambda evidence: any(flow.gbps for flow in evidence.measured),
    rule=f"Full validation: warns when ib_write_lat's typical time is over {SLOW_MICROSECONDS} µs.",
    source=f"eugr/spark-vllm-docker measures 1.47 µs on a direct cable; the threshold is {OWN}",
)
def latency(evidence: Evidence) -> Iterator[Result]:
    times = {
        flow.ends: flow.latency_us for flow in evidence.measured if flow.latency_us is not None
    }
    slow = {pair: time for pair, time in times.items() if time > SLOW_MICROSECONDS}
    for ends in culprits(evidence.wiring, set(times), set(slow)):
        worst = max(time for pair, time in slow.items() if pair & set(ends))
        summary = (
            f"{_place(evidence, ends)} has a latency of {worst:.1f} µs, where 1.5 to 3 is usual."
        )
        fix = (
            "Stop other work and measure again."
            " On a switch, check that its chip forwards these ports, not its CPU."
        )
        yield finding("warn", ends, summary, fix)
    missed = [flow for flow in evidence.measured if flow.latency_trouble]
    if missed:
        ends = tuple(end for flow in missed for end in flow.test)
        yield finding(
            "unknown", ends, f"Latency could not be measured: {missed[0].latency_trouble}"
        )


@check(
    "cables.hotplug",
    "No cable was plugged in after boot.",
    "A cable plugged in while the node runs often leaves each half of the port at 13 Gb/s until a"
    " reboot, while every status tool shows a healthy link.",
    rule=(
        f"Warns of a cable event in the kernel log over {kernel_log.BOOT_SECONDS} s after boot or,"
        " without a log, of a cable that Patchbay saw appear."
        " A note once the node's links have measured healthy."
    ),
    source=f"{forum(370035)}; {OWNERS}",
)
def hotplug(evidence: Evidence) -> Iterator[Result]:
    logs = {name: kernel_log.of_this_boot(node.raw) for name, node in evidence.facts.items()}
    late = [
        name
        for name, log in logs.items()
        if (kernel_log.late_plugs(log) if log else name in evidence.replugged)
    ]
    unproven = [name for name in late if not _proven(evidence, name)]
    wording = "A cable was plugged into {} while running, so the link may be throttled."
    fix = f"Reboot {listed(unproven)} with the cables in, or measure with a full validation."
    yield from if_any("warn", unproven, wording, fix, "reboot")
    proven = [name for name in late if name not in unproven]
    wording = "A cable was plugged into {} while running, and measured healthy."
    yield from if_any("info", proven, wording)
    silent = [name for name, log in logs.items() if not log and name not in late]
    yield from if_any("skip", silent, "No kernel log on {} to tell when its cables went in.")


def _proven(evidence: Evidence, node: str) -> bool:
    """Say whether the node's links have measured healthy.

    An earlier validation counts if no link has dropped since, except for an apply.
    """
    own = [flow for flow in evidence.flows or () if node in nodes_of(flow.ends)]
    if own:
        return not any(flow.gbps is None or falls_short(evidence, flow) for flow in own)
    drops = (
        growth(evidence, end, "carrier_down_count", min)
        for end in evidence.ports
        if end.node == node
    )
    cleared = any(
        r.check == "cables.hotplug" and r.status == "info" and node in r.nodes
        for r in evidence.earlier
    )
    return cleared and all(
        count and count.rise <= DROPS_A_CHANGE * evidence.own_changes for count in drops
    )
