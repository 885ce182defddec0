"""Which findings a change brought with it."""

from collections.abc import Iterable, Mapping

from cluster.network.wiring import End
from cluster.results import Result
from cluster.validation.checks.speed.bandwidth import RECORDED
from cluster.validation.history.change_messages import STOOD_BACK
from cluster.validation.history.speeds import Reading, ends_of

SEVERITY = {"unknown": 1, "warn": 2, "fail": 3}
SLOWER = 0.8  # of the rate before; healthy links vary by 7% from run to run

# How bad each check was at each place. It is plain JSON, so that it can outlive the panel.
Marks = dict[str, int]


def is_skew(result: Result) -> bool:
    """Versions must differ while some nodes are updated and others are not."""
    return result.check.startswith("skew.")


def _places(result: Result) -> list[str]:
    """Apart, since a finding that loses one of its nodes is no new finding."""
    check = (
        "bandwidth" if result.check == RECORDED else result.check
    )  # the same finding, measured or remembered
    return [f"{check}@{place}" for place in result.ends or result.nodes or ("",)]


def marks_of(results: Iterable[Result]) -> Marks:
    marks: Marks = {}
    for result in results:
        for place in _places(result) if result.is_problem else ():
            marks[place] = max(marks.get(place, 0), SEVERITY[result.status])
    return marks


def regressions(before: Marks, after: Iterable[Result]) -> list[Result]:
    """Problems that are new, or worse, at any place."""
    return [
        result
        for result in after
        if result.is_problem
        and not is_skew(result)
        and result.check not in STOOD_BACK
        and any(SEVERITY[result.status] > before.get(place, 0) for place in _places(result))
    ]


def rates_of(readings: Iterable[Reading]) -> dict[str, float]:
    """Return the Gb/s of each test, under a name such as `a Port 0 to b Port 1`."""
    return {"{} to {}".format(*ends_of(reading)): reading["gbps"] for reading in readings}


def slowdowns(before: Mapping[str, float], after: Iterable[Reading]) -> list[Result]:
    """Return a fault for each test that has lost much of its rate. A link that was slow already keeps its status."""
    found = []
    for reading in after:
        [(test, gbps)] = rates_of([reading]).items()
        if gbps < SLOWER * before.get(test, 0):
            summary = f"From {test}, the bandwidth fell from {before[test]:.1f} to {gbps:.1f} Gb/s."
            fix = "Reboot both with the cables in, which measures again."
            nodes = (reading["from"], reading["to"])
            found.append(Result("update.bandwidth", "fail", nodes, summary, fix, repair="reboot"))
    return found


def is_measured(node: str, cabled: Iterable[End], readings: Iterable[Reading]) -> bool:
    """Say whether the node has sent and received in these tests, on each port of it that has a cable on record."""
    tests = list(map(ends_of, readings))
    own = {end for end in cabled if end.node == node}
    return all(
        ends and own <= ends
        for ends in ({t[way] for t in tests if t[way].node == node} for way in (0, 1))
    )
