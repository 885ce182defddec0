"""Checks that flows that share a link slow down, rather than lose packets."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster.nodes.facts.network.congestion import PAUSED, RESENT, SLOWED, TIMEOUTS, resends
from cluster.results import Result, Status
from cluster.validation.checks.check import check, finding
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Load
from cluster.validation.checks.slow_link_causes import USABLE, falls_short
from cluster.validation.checks.sources import GUIDE, OWN
from cluster.validation.checks.speed import lossless

# Gb/s that two flows one way must total when their senders back off: what one half of one sender
# carries alone.
# The guide's 164 is of one half a sender, 218 offered to a 200G link. Ours offer 392, for which
# nobody has a figure.
BACKED_OFF = 109
FEW_RESENDS = 100
STARVED = 0.5  # of an equal share

CONSIDER_PFC = (
    "If models often share this link, turn on PFC and ECN on the Bandwidth page."
    " They let a busy switch pause or slow the senders instead of dropping packets."
)
PATH_FIX = (
    "On the switch, look at the ports' drop counters, and keep every 200G port in the one bridge"
    " that its chip forwards for. Then turn on PFC and ECN on the Bandwidth page."
    " They let a busy switch pause or slow the senders instead of dropping packets."
)


class Behaviour(NamedTuple):
    status: Status
    word: str
    meaning: str
    fix: str = ""


def behaviour(evidence: Evidence, load: Load) -> Behaviour:
    unmeasured = next((flow for flow in load.flows if flow.gbps is None), None)
    if unmeasured:
        return Behaviour(
            "unknown", "Not measured", f"It could not be measured: {unmeasured.trouble}"
        )
    ends = {end for flow in load.flows for end in flow.ends}
    if any(flow.ends <= ends and falls_short(evidence, flow) for flow in evidence.measured):
        meaning = "The link is slow even for one flow, so its behaviour under load was not judged."
        return Behaviour("skip", "Slow even alone", meaning)
    rates = [flow.gbps or 0 for flow in load.flows]
    rose = {
        name: sum(flow.counters.get(name, 0) for flow in load.flows)
        for name in (TIMEOUTS, SLOWED, PAUSED)
    }
    resent = sum(resends(flow.counters) for flow in load.flows)
    lost = f"{resent:,} resends"
    if rose[TIMEOUTS]:
        lost += f" and {rose[TIMEOUTS]:,} timeouts"
    losing = resent >= FEW_RESENDS or rose[TIMEOUTS] > 0
    fair = min(rates) >= STARVED * sum(rates) / len(rates)
    # Pauses alone keep the link full.
    least = BACKED_OFF if losing or rose[SLOWED] else USABLE
    fast = min(rates) >= USABLE if load.opposed else sum(rates) >= least and fair
    if losing and (load.opposed or not fast):
        return Behaviour(
            "warn", "Drops packets", f"The path drops packets under load: {lost}.", PATH_FIX
        )
    if not fast:
        fix = (
            "Stop other traffic and measure again."
            " On a switch, look for a speed limit (a queue shaper), or pauses that never end."
        )
        return Behaviour(
            "warn", "Slow under load", "Nothing was lost, but the link should carry more.", fix
        )
    if not all(RESENT in flow.counters for flow in load.flows):
        meaning = "The rates are healthy, but the loss counters could not be read."
        return Behaviour("unknown", "No counters", meaning)
    if losing and all(lossless.priority_of(evidence, end) is not None for end in ends):
        fix = (
            "Turn on PFC for the switch too, on the Switches page. By hand:"
            " on every port, trust the packets' priority marks (DSCP),"
            " put marks 0 and 26 in one class, and turn PFC on for it."
        )
        meaning = f"The nodes have PFC on, yet packets were dropped: {lost}."
        return Behaviour("warn", "PFC is ignored", meaning, fix)
    if losing:
        meaning = (
            f"That is congestion control at work, not a fault: the senders backed off, with {lost}."
        )
        return Behaviour("info", "Healthy, with resends", meaning, CONSIDER_PFC)
    means = [
        words for name, words in ((SLOWED, "ECN slowed"), (PAUSED, "PFC paused")) if rose[name]
    ]
    return Behaviour(
        "pass", "Healthy", f"{' and '.join(means)} the senders; nothing was lost." if means else ""
    )


@check(
    "congestion",
    "Flows that share a link slow down evenly, and the link stays busy.",
    "A path that drops packets under load makes RDMA stall, just when several nodes send at once.",
    applies=lambda evidence: bool(evidence.loads),
    rule=(
        f"Load tests. Two flows one way must total {USABLE} Gb/s,"
        f" or {BACKED_OFF} if resends or ECN slowed them, neither under half its share;"
        " resends are then a note, unless the nodes have PFC on."
        f" One flow each way must reach {USABLE} with under {FEW_RESENDS} resends."
    ),
    source=f"{GUIDE} measures {BACKED_OFF} on one half through a switch; the thresholds are {OWN}",
)
def congestion(evidence: Evidence) -> Iterator[Result]:
    for load in evidence.loads:
        ends = [end for flow in load.flows for end in flow.test]
        rates = " + ".join(f"{flow.gbps:.1f}" for flow in load.flows if flow.gbps is not None)
        if not load.planned:
            summary = (
                f"Tests that ran at once shared a link ({rates} Gb/s),"
                " and were healthy when run again alone."
            )
            yield finding(
                "info", ends, summary, "Record which switch each node is on, on the Switches page."
            )
            continue
        status, _, meaning, fix = behaviour(evidence, load)
        if status != "pass":
            title = f"{load.title}: {rates} Gb/s" if rates else load.title
            yield finding(status, ends, f"{title}. {meaning}", fix)
