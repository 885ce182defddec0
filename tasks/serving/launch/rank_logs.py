"""Reads along in the ranks' logs: how far they have got, and what a failure means."""

from collections import defaultdict, deque
from dataclasses import replace

from cluster.models.serving import Deployment
from cluster.results import Result, verdict_of
from cluster.serving.health.causes import REBOOTED
from cluster.serving.health.progress import progress_of
from cluster.validation.explain.logs import causes_in, named_in
from tasks.jobs.run import Run
from tasks.serving.launch.starting import WAIT
from tasks.serving.runtime import memory_guard

KEPT_LINES = 2000  # a crash's tracebacks and shutdown can run to many hundreds


class RankLogs:
    def __init__(self, run: Run, deployment: Deployment) -> None:
        self._run, self._deployment = run, deployment
        self._lines: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=KEPT_LINES))
        self._progress: dict[str, str] = {}
        self._told: set[str] = set()

    def keep(self, node: str, line: str) -> None:
        self._lines[node].append(line[:2000])

    def hear(self, node: str, line: str) -> None:
        """While loading. A known line is explained at once, since a hung launch never gets to its failure."""
        self.keep(node, line)
        progress = progress_of(line)
        if progress and progress != self._progress.get(node):
            self._progress[node] = progress
            self._run.mark(WAIT, [node], "running", progress)
        for known in named_in(line[:2000]):
            if known.check not in self._told:
                self._told.add(known.check)
                self._run.log(f"Patchbay: {known.summary} {known.fix}", node)

    def explain(self, outcome: list[Result]) -> list[Result]:
        """Puts the causes of a failure first, and folds it under them."""
        if verdict_of(outcome) != "fail":
            return outcome
        rebooted = [result for result in outcome if result.check == REBOOTED]
        if rebooted:
            return [
                *rebooted,
                *(replace(r, caused_by=rebooted[0].key) for r in outcome if r not in rebooted),
            ]
        causes = memory_guard.kills(self._run, self._deployment) or causes_in(self._lines)
        return [
            *causes,
            *(
                replace(r, caused_by=causes[0].key) if causes and r.is_problem else r
                for r in outcome
            ),
        ]
