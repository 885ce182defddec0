"""What pages show of a cluster's history and of its watcher. Each is read only if a page asks."""

from functools import cached_property
from typing import Any

from cluster.checks.readings import HEALTHY
from cluster.fabric.wiring import Cable
from cluster.history import chart
from cluster.history.timetable import WEEKDAYS
from cluster.models import Cluster
from cluster.models.history import Baseline, Destination, Watching
from tasks import pace
from tasks.history import baselines, reading

MAX_CHOICES = 300


class Past:
    weekdays = WEEKDAYS
    look_seconds = pace.LOOK

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def baseline(self) -> Baseline | None:
        return baselines.baseline_of(self.cluster)

    @cached_property
    def comparable(self) -> list[tuple[str, str]]:
        """Each run's number and label. A template would take ten times as long to word them."""
        rows = reading.runs(self.cluster).values_list("pk", "ended_at", "verdict")[:MAX_CHOICES]
        return [
            (str(pk), f"Run {pk}, {at.day} {at:%b %H:%M %Z}, {verdict}")
            for pk, at, verdict in rows
            if at
        ]

    @cached_property
    def charts(self) -> dict[Cable, chart.Chart]:
        measured = reading.measurements(self.cluster, chart.MAX_POINTS)
        return {cable: chart.draw(rows, HEALTHY) for cable, rows in measured.items() if rows}

    @cached_property
    def watching(self) -> Watching:
        return reading.watching_of(self.cluster)

    @cached_property
    def live_nodes(self) -> list[dict[str, Any]]:
        return reading.live_nodes(self.cluster, self.watching)

    @cached_property
    def undelivered(self) -> list[str]:
        """The names of the destinations at which a message has failed and still waits."""
        return list(
            Destination.objects.filter(waiting__attempts__gt=0)
            .values_list("name", flat=True)
            .distinct()
        )
