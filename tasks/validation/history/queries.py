"""Queries a cluster's past validations, measured speeds and live node states."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, QuerySet
from django.utils import timezone

from cluster.models.jobs import FULL, Job
from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster
from cluster.network.wiring import Cable, End
from cluster.validation.history.chart import Measurement
from cluster.validation.history.speeds import key_of
from tasks import intervals

MAX_MEASUREMENTS = 500
CURRENT_FOR = timedelta(seconds=30 + 3 * intervals.LOOK)


def runs(cluster: Cluster) -> QuerySet[Job]:
    """Return the validations that can be compared."""
    return cluster.jobs.filter(validation_snapshot__isnull=False).exclude(ended_at=None)


def listed_runs(cluster: Cluster) -> QuerySet[Job]:
    """Return those for a list, with `changes` and `had_baseline` instead of their whole output."""
    rows = runs(cluster).select_related("started_by").defer("params", "results", "output")
    return rows.annotate(changes=F("output__changes"), had_baseline=F("output__baseline"))


def measurements(cluster: Cluster, most: int = MAX_MEASUREMENTS) -> dict[Cable, list[Measurement]]:
    """Return each cable's measured speeds, oldest first."""
    measured = cluster.jobs.filter(FULL, kind="validate", validation_snapshot__speeds__isnull=False)
    rows = list(measured.values_list("pk", "created_at", "validation_snapshot__speeds")[:most])
    rows.reverse()
    keys = {cable: key_of(cable) for cable in cluster.wiring().cables}
    return {
        cable: [
            Measurement(job, at, speeds[key])
            for job, at, speeds in rows
            if speeds and key in speeds
        ]
        for cable, key in keys.items()
    }


def watcher_state_of(cluster: Cluster) -> WatcherState:
    return WatcherState.objects.filter(cluster=cluster).first() or WatcherState()


def ports_without_link(cluster: Cluster, since: datetime) -> set[End]:
    """Return the ports without a link at the watcher's last poll, if that began after `since`."""
    rows = cluster.nodes.filter(vitals__at__gt=since).values_list("name", "vitals__values")
    return {
        End(name, port["port"])
        for name, values in rows
        for port in values.get("ports", ())
        if not port["link"]
    }


def live_nodes(cluster: Cluster, watcher_state: WatcherState | None = None) -> list[dict[str, Any]]:
    """Return each node's live state. Without a recent poll, `reachable` is None."""
    enabled = (watcher_state or watcher_state_of(cluster)).enabled
    lately = timezone.now() - CURRENT_FOR
    rows = cluster.nodes.values_list("name", "vitals__at", "vitals__trouble", "vitals__values")
    return [
        (
            {"node": name, "reachable": not trouble, "trouble": trouble, **values}
            if enabled and at and at > lately
            else {"node": name, "reachable": None, "trouble": ""}
        )
        for name, at, trouble, values in rows
    ]
