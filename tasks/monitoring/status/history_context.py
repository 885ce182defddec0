"""Reads a cluster's history and its watcher's state for pages, each only if a page asks."""

from functools import cached_property
from typing import Any

from cluster.models.monitoring import Destination, WatcherState
from cluster.models.nodes import Cluster
from cluster.models.validation import Baseline
from cluster.network.wiring import Cable
from cluster.team.time_parsing import WEEKDAYS
from cluster.validation.checks.slow_link_causes import HEALTHY
from cluster.validation.history import chart
from tasks import intervals
from tasks.validation.history import baselines, queries

MAX_CHOICES = 300
OUTCOMES = {"pass": "passed", "warn": "warnings", "fail": "found a fault", "error": "not done"}


class HistoryContext:
    weekdays = WEEKDAYS
    look_seconds = intervals.LOOK

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def baseline(self) -> Baseline | None:
        return baselines.baseline_of(self.cluster)

    @cached_property
    def comparable(self) -> list[tuple[str, str]]:
        """Return each validation's number and label. A template would take ten times as long."""
        rows = queries.runs(self.cluster).values_list("pk", "ended_at", "verdict")[:MAX_CHOICES]
        return [
            (str(pk), f"Job {pk}, {at:%F %H:%M} UTC, {OUTCOMES.get(verdict, verdict)}")
            for pk, at, verdict in rows
            if at
        ]

    @property
    def newest(self) -> str:
        """Return the job number of the last validation that can be compared, or nothing."""
        return str(queries.runs(self.cluster).values_list("pk", flat=True).first() or "")

    @cached_property
    def suggested_pair(self) -> dict[str, str]:
        """Return the two validations to compare at first, or nothing if there are not two.

        The newest is compared with the baseline or, if it is the baseline, with the one before it.
        """
        numbers = list(queries.runs(self.cluster).values_list("pk", flat=True)[:2])
        if numbers and self.baseline and self.baseline.job_id != numbers[0]:
            return {"before": "baseline", "after": str(numbers[0])}
        if len(numbers) == 2:
            return {"before": str(numbers[1]), "after": str(numbers[0])}
        return {}

    @cached_property
    def charts(self) -> dict[Cable, chart.Chart]:
        measured = queries.measurements(self.cluster, chart.MAX_POINTS)
        return {cable: chart.draw(rows, HEALTHY) for cable, rows in measured.items() if rows}

    @cached_property
    def watcher_state(self) -> WatcherState:
        return queries.watcher_state_of(self.cluster)

    @cached_property
    def live_nodes(self) -> list[dict[str, Any]]:
        return queries.live_nodes(self.cluster, self.watcher_state)

    @cached_property
    def undelivered(self) -> list[str]:
        """Return the names of the destinations at which a message has failed and still waits."""
        failing = Destination.objects.filter(waiting__attempts__gt=0)
        return list(failing.values_list("name", flat=True).distinct())
