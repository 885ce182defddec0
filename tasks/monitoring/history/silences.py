"""Describes a node's silence: whether a job meant it, and what its last readings show."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.utils import timezone

from cluster.models.monitoring import Vitals
from cluster.models.nodes import Cluster, Node
from cluster.models.readings import Incident
from cluster.monitoring import deaths
from tasks.jobs.registry import disturbed_nodes
from tasks.monitoring.history import series

# After a longer gap without the watcher, a node's last readings are not those of its last minutes.
UNWATCHED_FOR = timedelta(minutes=5)
REBOOTING_KINDS = ("reboot", "update", "power", "prove_plug")


def is_meant(node: Node, since: datetime | None) -> bool:
    """Return whether a job is taking the node down, or one that reboots has ended since then."""
    if node.name in disturbed_nodes(node.cluster):
        return True
    jobs = node.cluster.jobs.filter(kind__in=REBOOTING_KINDS)
    return bool(since and jobs.filter(ended_at__gt=since).exists())


def incident_of(node: Node, last: Vitals, at: datetime, was_watched: bool) -> Incident:
    """Return an unsaved incident. It has the last minutes if the node was watched until `at`."""
    readings = series.last_minutes(node, at, deaths.KEPT_SECONDS) if was_watched else []
    cause, text = deaths.diagnose(readings)
    return Incident(
        node=node,
        kind=Incident.Kind.SILENT,
        at=at,
        boot=last.boot,
        installing=last.installing,
        cause=cause,
        text=text,
        last_minutes=deaths.sample(readings),
        clock_cap=node.cluster.clock_cap,
    )


def unrecorded(cluster: Cluster, silent: Collection[str]) -> dict[str, Incident]:
    """Return an unsaved incident for each of these nodes that the watcher has just heard from.

    The watcher records a silence only at its second miss, so a job may notice it first.
    """
    rows = Vitals.objects.filter(node__cluster=cluster, node__name__in=silent)
    since = timezone.now() - UNWATCHED_FOR
    return {
        last.node.name: incident_of(last.node, last, at, was_watched=True)
        for last in rows.select_related("node__cluster")
        if (at := last.answered_at) and at > since and not is_meant(last.node, at)
    }
