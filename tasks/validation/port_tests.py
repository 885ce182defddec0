"""`PortTester`: runs bandwidth and latency tests between ports, and reads their counters.

A test that cannot run says why in its result.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from cluster.network.probing import probes
from cluster.network.probing.bandwidth_plan import Test
from cluster.network.probing.probes import Path
from cluster.network.wiring import End, Half
from cluster.nodes.facts.network import congestion
from cluster.results import Problem
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow
from tasks.jobs.run import Run
from tasks.remote.target import Unreachable
from tasks.validation import perftests
from tasks.validation.perftests import TRIES, UNCALIBRATED, Ports, Tool, Trial, Unmeasured

LATENCIES_AT_ONCE = 8  # each is a thousand tiny messages, which disturb nothing

Round = dict[Test, Trial | str]  # each test's waiting servers, or why it has none


@dataclass
class PortTester:
    run: Run
    evidence: Evidence
    seconds: int
    ports: Ports = field(default_factory=Ports)
    # As read after each port's last test.
    counts: dict[End, dict[str, int]] = field(default_factory=dict)
    gone: set[str] = field(default_factory=set)  # so that no later test waits for them again

    def rounds(self, schedule: Sequence[Sequence[Test]]) -> Generator[list[Flow], None, None]:
        """Yield each round's flows. The next round's servers start meanwhile, to save time."""
        self.counts.clear()
        with ExitStack() as stack:
            prepared = (
                self._prepare(tests, stack, perftests.SIDE_WORK_AFTER_SECONDS if number else 0)
                for number, tests in enumerate(schedule)
            )
            current = next(prepared, None)
            while current:
                self._count(end for test in current for end in test if end not in self.counts)
                _await_servers(current)
                following = next(prepared, None)
                yield self._measure_until_calibrated(current, stack)
                current = following

    def latencies(self, tests: Sequence[Test]) -> dict[Test, float | str]:
        """Return each test's microseconds, or why there is no figure."""

        def time(test: Test) -> float | str:
            try:
                return self.figure(perftests.LATENCY, self.paths(*test)[0])
            except (Unmeasured, Problem) as trouble:
                return str(trouble)

        with ThreadPoolExecutor(LATENCIES_AT_ONCE) as pool:
            return dict(zip(tests, pool.map(time, tests), strict=True))

    def figure(self, tool: Tool, path: Path) -> float:
        for _ in range(TRIES - 1):
            try:
                return self._try(tool, path)
            except Unmeasured as trouble:
                if not str(trouble).endswith(UNCALIBRATED):
                    raise
        return self._try(tool, path)

    def _trial(self, tool: Tool, paths: list[Path], delay: float = 0) -> Trial:
        return Trial(self.run, self.evidence.facts, tool, paths, self.ports, delay)

    def _try(self, tool: Tool, path: Path) -> float:
        with self._noting_unreachable(), self._trial(tool, [path]) as trial:
            return trial.figures()[path.near.side]

    def paths(self, source: End, target: End) -> list[Path]:
        self._need_both(source, target)
        return [
            self._path(near, far) for near, far in zip(source.halves, target.halves, strict=True)
        ]

    def _need_both(self, source: End, target: End) -> None:
        gone = self.gone & {source.node, target.node}
        if gone:
            raise Unmeasured(f"{min(gone)} has stopped answering.")

    def _path(self, near: Half, far: Half) -> Path:
        facts = self.evidence.facts
        path = probes.path_between(facts, near, far)
        if path is None or path.is_silent(facts):
            raise Unmeasured("its ends do not reach each other.")
        if not facts[near.node].raw.commands[path.dial.name].ok:
            raise Unmeasured("the test starts over TCP, which is blocked.")
        return path

    def _prepare(self, tests: Sequence[Test], stack: ExitStack, delay: float = 0) -> Round:
        tool = perftests.bandwidth_for(self.seconds)

        def prepare(test: Test) -> Trial | str:
            try:
                return stack.enter_context(self._trial(tool, self.paths(*test), delay))
            except Unmeasured as trouble:
                return str(trouble)

        return {test: prepare(test) for test in tests}

    def _measure_until_calibrated(self, trials: Round, stack: ExitStack) -> list[Flow]:
        """Measure, and repeat the whole round if needed: its flows may be meant to share a link."""
        flows = self._measure(trials)
        for _ in range(TRIES - 1):
            if any(flow.trouble.endswith(UNCALIBRATED) for flow in flows):
                trials = self._prepare(list(trials), stack)
                _await_servers(trials)
                flows = self._measure(trials)
        return flows

    def _measure(self, trials: Round) -> list[Flow]:
        """Run one round. Two flows into one port share its counters, which go with the first."""
        before = dict(self.counts)
        flows = self.run.all_in_parallel(
            "", {test[0].node: partial(self._flow, test, trial) for test, trial in trials.items()}
        )
        self._count(end for test in trials for end in test)
        counted = []
        receivers = set()
        for flow in flows.values():
            source, target = flow.test
            counters = congestion.rise(before[source], self.counts[source], at_sender=True)
            if target not in receivers:
                counters |= congestion.rise(before[target], self.counts[target], at_sender=False)
            receivers.add(target)
            counted.append(flow._replace(counters=counters, resent=congestion.resends(counters)))
        return counted

    def _flow(self, test: Test, trial: Trial | str) -> Flow:
        source, target = test
        try:
            if isinstance(trial, str):
                raise Unmeasured(trial)
            with self._noting_unreachable(), trial:
                self._need_both(*test)
                halves = trial.figures()
        except (Unmeasured, Problem) as trouble:
            self.run.log(f"{source} to {target}: not measured: {trouble}", source.node)
            return Flow(source, target, None, trouble=str(trouble))
        self.run.log(f"{source} to {target}: {sum(halves.values()):.1f} Gb/s", source.node)
        return Flow(source, target, round(sum(halves.values()), 2), halves)

    def _count(self, ends: Iterable[End]) -> None:
        def read(end: End) -> dict[str, int]:
            halves = self.evidence.linked(end).values()
            with suppress(Problem), self._noting_unreachable():
                if end.node not in self.gone:  # only a switch pauses a port, and ethtool takes time
                    request = congestion.request(halves, with_port=self.evidence.on_switch(end))
                    return congestion.parse_counters(
                        self.run.remotes[end.node].gather(request), halves
                    )
            return {}

        wanted = list(dict.fromkeys(ends))
        with ThreadPoolExecutor(len(wanted) or 1) as pool:
            self.counts.update(zip(wanted, pool.map(read, wanted), strict=True))

    @contextmanager
    def _noting_unreachable(self) -> Iterator[None]:
        try:
            yield
        except Unreachable as problem:
            self.gone.update(problem.result.nodes)
            raise


def _await_servers(trials: Round) -> None:
    for trial in trials.values():
        if isinstance(trial, Trial):
            trial.await_servers()
