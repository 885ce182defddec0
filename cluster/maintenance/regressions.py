"""Finds the problems and slowdowns that are new after an update or a reboot."""

from collections.abc import Iterable, Mapping

from cluster.network.wiring import End
from cluster.results import Result
from cluster.validation.checks.speed.bandwidth import RECORDED
from cluster.validation.history.alert_messages import NODE_IN_USE
from cluster.validation.history.speeds import Reading, ends_of

SEVERITY = {"unknown": 1, "warn": 2, "fail": 3}
SLOWER = 0.8  # of the rate before; healthy links vary by 7% from run to run

# How bad each check was at each place. It is plain JSON, so that it can outlive the panel.
Marks = dict[str, int]


def is_skew(result: Result) -> bool:
    """Say whether the finding is of differing versions, which is normal during an update."""
    return result.check.startswith("skew.")


def _places(result: Result) -> list[str]:
    """Return a key for each port or node, so that a finding that loses one is not new."""
    # A slow link is the same finding, whether it was measured now or earlier.
    check = "bandwidth" if result.check == RECORDED else result.check
    return [f"{check}@{place}" for place in result.ends or result.nodes or ("",)]


def marks_of(results: Iterable[Result]) -> Marks:
    marks: Marks = {}
    for result in results:
        for place in _places(result) if result.is_problem else ():
            marks[place] = max(marks.get(place, 0), SEVERITY[result.status])
    return marks


def regressions(before: Marks, after: Iterable[Result]) -> list[Result]:
    """Return the problems that are new, or worse, at any port or node."""
    return [
        result
        for result in after
        if result.is_problem
        and not is_skew(result)
        and result.check not in NODE_IN_USE
        and any(SEVERITY[result.status] > before.get(place, 0) for place in _places(result))
    ]


def rates_of(readings: Iterable[Reading]) -> dict[str, float]:
    """Return the Gb/s of each test, under a name such as `a Port 0 to b Port 1`."""
    return {"{} to {}".format(*ends_of(reading)): reading["gbps"] for reading in readings}


def slowdowns(before: Mapping[str, float], after: Iterable[Reading]) -> list[Result]:
    """Return a fault for each test that has lost much of its rate.

    A link that was slow already keeps its status.
    """
    faults = []
    for reading in after:
        [(test, gbps)] = rates_of([reading]).items()
        if gbps < SLOWER * before.get(test, 0):
            summary = f"From {test}, the bandwidth fell from {before[test]:.1f} to {gbps:.1f} Gb/s."
            fix = "Reboot both nodes with the cables in. Patchbay then measures again."
            nodes = (reading["from"], reading["to"])
            faults.append(Result("update.bandwidth", "fail", nodes, summary, fix, repair="reboot"))
    return faults


def is_measured(node: str, cabled: Iterable[End], readings: Iterable[Reading]) -> bool:
    """Say whether the node has both sent and received in these tests, on each cabled port."""
    tests = list(map(ends_of, readings))
    own = {end for end in cabled if end.node == node}
    senders = {source for source, _ in tests if source.node == node}
    receivers = {target for _, target in tests if target.node == node}
    return bool(senders and receivers) and own <= senders & receivers
