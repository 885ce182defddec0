"""Measures every link on both halves at once, looks closer at one that falls short, and loads links on request."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from cluster.network.probing import schedule
from cluster.network.probing.schedule import Places, Test
from cluster.network.wiring import End
from cluster.results import Problem
from cluster.validation.checks import slow_readings
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow, Load
from tasks.jobs.run import Run
from tasks.validation import perftests
from tasks.validation.perftests import Tool, Unmeasured
from tasks.validation.port_tests import Testbench

STEP, LOAD_STEP = "Bandwidth", "Load"
CLOSER_LOOK_SECONDS = 2
LONGEST_MINUTES = 90  # leaves the job time for closer looks


def measure(
    run: Run, evidence: Evidence, seconds: int, all_pairs: bool, load: bool
) -> tuple[Evidence, Places]:
    """The facts must be fresh: a GID's index moves whenever an address does."""
    bench, wiring = (
        Testbench(run, evidence, seconds),
        schedule.among(evidence.wiring, evidence.facts),
    )
    run.mark(STEP, dict.fromkeys(end.node for end in wiring.ends), "running")
    places = schedule.recorded_places(wiring)
    timed = bench.latencies(schedule.survey(wiring, places))
    places |= schedule.surveyed_places(
        {test: us for test, us in timed.items() if isinstance(us, float)}
    )
    tests = schedule.all_pairs(wiring) if all_pairs else schedule.cover(wiring, places)
    rounds = schedule.rounds(wiring, places, tests)
    _refuse_if_endless(len(rounds), seconds)
    one_way = {frozenset(test): test for test in reversed(tests)}.values()
    latencies = {frozenset(test): us for test, us in timed.items()}
    untimed = [test for test in one_way if frozenset(test) not in latencies]
    latencies |= {frozenset(test): us for test, us in bench.latencies(untimed).items()}
    found, clashes = _in_rounds(bench, rounds)
    found |= {test: _with_latency(found[test], latencies[frozenset(test)]) for test in one_way}
    found |= {
        flow.test: _halves_alone(bench, flow)
        for flow in _slowest(evidence, [found[test] for test in tests])
    }
    flows = [found[test] for test in tests]
    loopback = _loopback(bench, flows)
    _mark_ended(run, STEP, flows)
    loads = _under_load(bench, list(schedule.contests(wiring, places))) if load else []
    return (
        replace(evidence, flows=tuple(flows), loopback=loopback, loads=(*clashes, *loads)),
        places,
    )


def _refuse_if_endless(rounds: int, seconds: int) -> None:
    if rounds * seconds > LONGEST_MINUTES * 60:
        summary = f"{rounds} rounds of {seconds} s would take more than {LONGEST_MINUTES} minutes."
        raise Problem(
            "bandwidth.length",
            summary,
            f"Measure for {LONGEST_MINUTES * 60 // rounds} s a test, or less.",
        )


def _mark_ended(run: Run, step: str, flows: list[Flow]) -> None:
    for name in dict.fromkeys(end.node for flow in flows for end in (flow.source, flow.target)):
        unmeasured = any(flow.gbps is None and flow.source.node == name for flow in flows)
        run.mark(step, [name], "failed" if unmeasured else "done")


def _in_rounds(bench: Testbench, rounds: list[list[Test]]) -> tuple[dict[Test, Flow], list[Load]]:
    """Tests on a switch that fall short side by side run again alone: what is known of the switches may be wrong."""
    found: dict[Test, Flow] = {}
    evidence, together = bench.evidence, []
    results = bench.rounds(rounds)
    for number in range(len(rounds)):
        left = (len(rounds) - number) * bench.seconds
        bench.run.log(f"bandwidth round {number + 1} of {len(rounds)}: about {left} s left")
        flows = next(results)
        found |= {flow.test: flow for flow in flows}
        short = [
            flow
            for flow in flows
            if evidence.on_switch(flow.source) and slow_readings.falls_short(evidence, flow)
        ]
        together += [short] if short[1:] else []
    results.close()
    for [flow] in bench.rounds([[flow.test] for short in together for flow in short]):
        found[flow.test] = flow
    cured = (
        short
        for short in together
        if not any(slow_readings.falls_short(evidence, found[f.test]) for f in short)
    )
    return found, [
        Load("a link between switches", False, tuple(short), planned=False) for short in cured
    ]


def _with_latency(flow: Flow, microseconds: float | str) -> Flow:
    if flow.gbps is None or not all(flow.halves.values()):
        return flow
    if isinstance(microseconds, str):
        return flow._replace(latency_trouble=microseconds)
    return flow._replace(latency_us=microseconds)


def _slowest(evidence: Evidence, flows: list[Flow]) -> list[Flow]:
    """Of those that fall short, each port's slowest: a finding tells of no other."""
    short = [flow for flow in flows if slow_readings.falls_short(evidence, flow)]
    ends = dict.fromkeys(end for flow in short for end in flow.test)
    worst = {
        min((flow for flow in short if end in flow.ends), key=lambda flow: flow.gbps or 0).test
        for end in ends
    }
    return [flow for flow in short if flow.test in worst]


def _brief(bench: Testbench) -> Tool:
    return perftests.bandwidth_for(min(bench.seconds, CLOSER_LOOK_SECONDS))


def _halves_alone(bench: Testbench, flow: Flow) -> Flow:
    with suppress(Unmeasured, Problem):  # the figure for both together stands without these
        if all(flow.halves.values()):
            bench.run.log(
                f"{flow.source} to {flow.target} falls short: one half at a time", flow.source.node
            )
            return flow._replace(
                alone={p.near.side: bench.figure(_brief(bench), p) for p in bench.paths(*flow.test)}
            )
    return flow


def _loopback(bench: Testbench, flows: list[Flow]) -> dict[str, float]:
    """Has each end of a throttled link send to itself, which crosses its NIC and no cable."""
    throttled = [
        flow
        for flow in flows
        if flow.halves and all(map(slow_readings.is_throttled, flow.halves.values()))
    ]
    ends = {end.node: (end, *(flow.ends - {end})) for flow in throttled for end in flow.ends}

    def to_itself(own: End, other: End) -> float | None:
        with suppress(Unmeasured):
            path = bench.paths(own, other)[0]
            return bench.figure(_brief(bench), path._replace(far=path.near, target=path.source))
        return None

    rates, _ = bench.run.spread(
        "", {name: partial(to_itself, *pair) for name, pair in ends.items()}
    )
    return {name: gbps for name, gbps in rates.items() if gbps is not None}


def _under_load(bench: Testbench, contests: list[schedule.Contest]) -> list[Load]:
    bench.run.log(f"load rounds: about {len(contests) * bench.seconds} s")
    bench.run.mark(
        LOAD_STEP,
        dict.fromkeys(end.node for c in contests for test in c.tests for end in test),
        "running",
    )
    results = zip(contests, bench.rounds([contest.tests for contest in contests]), strict=True)
    loads = [Load(contest.link, contest.opposed, tuple(flows)) for contest, flows in results]
    _mark_ended(bench.run, LOAD_STEP, [flow for load in loads for flow in load.flows])
    return loads
