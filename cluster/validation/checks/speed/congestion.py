"""When flows share a link, do they slow down in good order, or does the path drop their packets?"""

from collections.abc import Iterator
from typing import NamedTuple

from cluster.nodes.facts.network.congestion import PAUSED, RESENT, SLOWED, TIMEOUTS, resends
from cluster.results import Result, Status
from cluster.validation.checks import slow_readings
from cluster.validation.checks.check import check, finding
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Load
from cluster.validation.checks.sources import GUIDE, OWN
from cluster.validation.checks.speed import lossless

# Gb/s that two flows one way must total when their senders back off: what one half of one sender carries alone.
# The guide's 164 is of one half a sender, 218 offered to a 200G link. Ours offer 392, for which nobody has a figure.
BACKED_OFF = 109
FEW_RESENDS = 100
STARVED = 0.5  # of an equal share

CONSIDER_PFC = "If models often share this link, turn on PFC and ECN, from the Bandwidth page."
PATH_FIX = (
    "On the switch, look at the ports' drop counters, and keep every fabric port in the one"
    " offloaded bridge. Then turn on PFC and ECN, from the Bandwidth page."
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
    if any(
        flow.ends <= ends and slow_readings.falls_short(evidence, flow)
        for flow in evidence.flows or ()
    ):
        return Behaviour(
            "skip", "Slow even alone", "That says nothing, as the link is slow for one flow too."
        )
    rates = [flow.gbps or 0 for flow in load.flows]
    rose = {
        name: sum(flow.counters.get(name, 0) for flow in load.flows)
        for name in (TIMEOUTS, SLOWED, PAUSED)
    }
    resent = sum(resends(flow.counters) for flow in load.flows)
    lost = (
        f"{resent:,} resends and {rose[TIMEOUTS]:,} timeouts"
        if rose[TIMEOUTS]
        else f"{resent:,} resends"
    )
    losing = resent >= FEW_RESENDS or rose[TIMEOUTS] > 0
    fair = min(rates) >= STARVED * sum(rates) / len(rates)
    least = (
        BACKED_OFF if losing or rose[SLOWED] else slow_readings.USABLE
    )  # pauses alone keep the link full
    fast = min(rates) >= slow_readings.USABLE if load.opposed else sum(rates) >= least and fair
    if losing and (load.opposed or not fast):
        return Behaviour(
            "warn", "Drops packets", f"The path drops packets under load: {lost}.", PATH_FIX
        )
    if not fast:
        fix = (
            "Stop other traffic and measure again. On a switch, look for a queue shaper, or pauses"
            " that never end."
        )
        return Behaviour(
            "warn", "Slow under load", "Nothing was lost, but the link should carry more.", fix
        )
    if not all(RESENT in flow.counters for flow in load.flows):
        return Behaviour(
            "unknown",
            "No counters",
            "The rates are healthy, but the loss counters could not be read.",
        )
    if losing and all(lossless.priority_of(evidence, end) is not None for end in ends):
        fix = (
            "On every port of the switch, trust DSCP, put 0 and 26 in one class, and turn PFC on"
            " for it."
        )
        return Behaviour(
            "warn",
            "PFC is ignored",
            f"The nodes have PFC on, yet packets were dropped: {lost}.",
            fix,
        )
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
    "Flows that share a link slow down in good order.",
    "A path that drops packets under load makes RDMA stall, just when several ranks send at once.",
    applies=lambda evidence: bool(evidence.loads),
    rule=(
        f"Load rounds. Two flows one way must total {slow_readings.USABLE} Gb/s, or {BACKED_OFF} if"
        " resends or ECN slowed them, neither under half its share; resends are then information,"
        f" unless the nodes have PFC on. One flow each way must reach {slow_readings.USABLE} with under"
        f" {FEW_RESENDS} resends."
    ),
    source=f"{GUIDE} measures {BACKED_OFF} on one half through a switch; the thresholds are {OWN}",
)
def congestion(evidence: Evidence) -> Iterator[Result]:
    for load in evidence.loads:
        ends = [end for flow in load.flows for end in flow.test]
        rates = " + ".join(f"{flow.gbps:.1f}" for flow in load.flows if flow.gbps is not None)
        if not load.planned:
            summary = (
                f"Tests that ran at once shared a link ({rates} Gb/s), and were healthy when run"
                " again alone."
            )
            yield finding(
                "info",
                ends,
                summary,
                "Record which switch each node is on, from the Switches page.",
            )
        elif (found := behaviour(evidence, load)).status != "pass":
            summary = f"{load.title}{f': {rates} Gb/s' if rates else ''}. {found.meaning}"
            yield finding(found.status, ends, summary, found.fix)
