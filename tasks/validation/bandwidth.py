"""Measures every link's bandwidth, retests the slow ones, and runs the load rounds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cluster.network.probing import bandwidth_plan
from cluster.network.probing.bandwidth_plan import Places, Test
from cluster.network.wiring import End, nodes_of
from cluster.results import Problem
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow, Load
from cluster.validation.checks.slow_link_causes import falls_short, is_throttled
from tasks.jobs.run import Run
from tasks.validation import perftests
from tasks.validation.perftests import Tool, Unmeasured
from tasks.validation.port_tests import PortTester

STEP, LOAD_STEP = "Bandwidth", "Load test"
RETEST_SECONDS = 2
LONGEST_MINUTES = 90  # leaves the job time for retests


def measure(
    run: Run,
    evidence: Evidence,
    seconds: int,
    all_pairs: bool,
    load: bool,
    start_light_work: Callable[[], None],
) -> tuple[Evidence, Places]:
    """Add the measurements. The facts must be fresh: a GID's index moves when an address does.

    `start_light_work` is called once the latencies are known, which it might have disturbed.
    """
    tester = PortTester(run, evidence, seconds)
    wiring = bandwidth_plan.among(evidence.wiring, evidence.facts)
    run.mark(STEP, nodes_of(wiring.ends), "running")
    places = bandwidth_plan.recorded_places(wiring)
    timed = tester.latencies(bandwidth_plan.survey(wiring, places))
    places |= bandwidth_plan.surveyed_places(
        {test: us for test, us in timed.items() if isinstance(us, float)}
    )
    if all_pairs:
        tests = bandwidth_plan.all_pairs(wiring)
    else:
        tests = bandwidth_plan.circle_of_tests(wiring, places)
    rounds = bandwidth_plan.rounds(wiring, places, tests)
    _refuse_if_too_long(len(rounds), seconds)
    one_way = {frozenset(test): test for test in reversed(tests)}.values()
    surveyed = set(map(frozenset, timed))
    timed |= tester.latencies([test for test in one_way if frozenset(test) not in surveyed])
    latencies = {frozenset(test): us for test, us in timed.items()}
    start_light_work()
    by_test, clashes = _in_rounds(tester, rounds)
    by_test |= {test: _with_latency(by_test[test], latencies[frozenset(test)]) for test in one_way}
    for flow in _slowest(evidence, [by_test[test] for test in tests]):
        by_test[flow.test] = _halves_alone(tester, flow)
    flows = [by_test[test] for test in tests]
    loopback = _loopback(tester, flows)
    _mark_ended(run, STEP, flows)
    loads = _under_load(tester, list(bandwidth_plan.load_rounds(wiring, places))) if load else []
    measured = replace(evidence, flows=tuple(flows), loopback=loopback, loads=(*clashes, *loads))
    return measured, places


def _refuse_if_too_long(rounds: int, seconds: int) -> None:
    if rounds * seconds > LONGEST_MINUTES * 60:
        summary = f"{rounds} rounds of {seconds} s would take more than {LONGEST_MINUTES} minutes."
        fix = f"Measure for {LONGEST_MINUTES * 60 // rounds} s a test, or less."
        raise Problem("bandwidth.length", summary, fix)


def _mark_ended(run: Run, step: str, flows: list[Flow]) -> None:
    for name in nodes_of(end for flow in flows for end in flow.test):
        unmeasured = any(flow.gbps is None and flow.source.node == name for flow in flows)
        run.mark(step, [name], "failed" if unmeasured else "done")


def _in_rounds(tester: PortTester, rounds: list[list[Test]]) -> tuple[dict[Test, Flow], list[Load]]:
    """Run the rounds. Repeat alone the tests on a switch that were slow side by side.

    They may have shared a link, if what is known of the switches is wrong.
    """
    by_test: dict[Test, Flow] = {}
    evidence, together = tester.evidence, []
    results = tester.rounds(rounds)
    for number in range(len(rounds)):
        left = (len(rounds) - number) * tester.seconds
        tester.run.log(f"bandwidth round {number + 1} of {len(rounds)}: about {left} s left")
        flows = next(results)
        by_test |= {flow.test: flow for flow in flows}
        slow = [
            flow
            for flow in flows
            if evidence.on_switch(flow.source) and falls_short(evidence, flow)
        ]
        if len(slow) > 1:
            together.append(slow)
    results.close()
    for [flow] in tester.rounds([[flow.test] for slow in together for flow in slow]):
        by_test[flow.test] = flow
    cured = (
        slow
        for slow in together
        if not any(falls_short(evidence, by_test[flow.test]) for flow in slow)
    )
    return by_test, [
        Load("a link between switches", False, tuple(slow), planned=False) for slow in cured
    ]


def _with_latency(flow: Flow, microseconds: float | str) -> Flow:
    if flow.gbps is None or not all(flow.halves.values()):
        return flow
    if isinstance(microseconds, str):
        return flow._replace(latency_trouble=microseconds)
    return flow._replace(latency_us=microseconds)


def _slowest(evidence: Evidence, flows: list[Flow]) -> list[Flow]:
    """Return each port's slowest flow among those that fall short. Findings show no others."""
    slow = [flow for flow in flows if falls_short(evidence, flow)]
    ends = dict.fromkeys(end for flow in slow for end in flow.test)
    worst = {
        min((flow for flow in slow if end in flow.ends), key=lambda flow: flow.gbps or 0).test
        for end in ends
    }
    return [flow for flow in slow if flow.test in worst]


def _retest_tool(tester: PortTester) -> Tool:
    return perftests.bandwidth_for(min(tester.seconds, RETEST_SECONDS))


def _halves_alone(tester: PortTester, flow: Flow) -> Flow:
    """Measure each half of a slow link by itself."""
    with suppress(Unmeasured, Problem):  # the figure for both together stands without these
        if all(flow.halves.values()):
            tester.run.log(
                f"{flow.source} to {flow.target} falls short: one half at a time", flow.source.node
            )
            tool = _retest_tool(tester)
            alone = {path.near.side: tester.figure(tool, path) for path in tester.paths(*flow.test)}
            return flow._replace(alone=alone)
    return flow


def _loopback(tester: PortTester, flows: list[Flow]) -> dict[str, float]:
    """Make each end of a throttled link send to itself, which uses its NIC and no cable."""
    throttled = [
        flow for flow in flows if flow.halves and all(map(is_throttled, flow.halves.values()))
    ]
    ends = {end.node: (end, *(flow.ends - {end})) for flow in throttled for end in flow.ends}

    def to_itself(own: End, other: End) -> float | None:
        with suppress(Unmeasured):
            path = tester.paths(own, other)[0]
            loop = path._replace(far=path.near, target=path.source)
            return tester.figure(_retest_tool(tester), loop)
        return None

    rates, _ = tester.run.in_parallel(
        "", {name: partial(to_itself, *pair) for name, pair in ends.items()}
    )
    return {name: gbps for name, gbps in rates.items() if gbps is not None}


def _under_load(tester: PortTester, rounds: list[bandwidth_plan.LoadRound]) -> list[Load]:
    tester.run.log(f"load rounds: about {len(rounds) * tester.seconds} s")
    schedule = [each.tests for each in rounds]
    ends = (end for tests in schedule for test in tests for end in test)
    tester.run.mark(LOAD_STEP, nodes_of(ends), "running")
    results = zip(rounds, tester.rounds(schedule), strict=True)
    loads = [Load(each.link, each.opposed, tuple(flows)) for each, flows in results]
    _mark_ended(tester.run, LOAD_STEP, [flow for load in loads for flow in load.flows])
    return loads
