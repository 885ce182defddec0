"""Reads the figures that Prometheus scrapes. web/monitoring/metrics.py describes each gauge.

All come from the database, so any web server gives the same. What is not known has no sample.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import Count

from cluster import disk
from cluster.models.jobs import Worker
from cluster.models.nodes import Cluster
from cluster.models.serving import CONDITIONS
from cluster.results import WORST_FIRST
from cluster.validation.history.speeds import key_of
from tasks.health import monitor
from tasks.jobs import liveness
from tasks.monitoring.status.cluster_status import ClusterStatus

GIB = 2**30
GBPS = 1e9 / 8  # in bytes a second, since Prometheus keeps to base units
VERDICTS = ("pass", "warn", "fail", "error", "none")
CABLE_STATES = ("pass", "warn", "fail", "unknown", "unchecked", "planned")

# The gauge for each stored figure, and the factor to base units.
OF_NODE = {
    "reachable": ("node_up", 1),
    "memory_gib": ("node_memory_total_bytes", GIB),
    "memory_used_gib": ("node_memory_used_bytes", GIB),
    "gpu_percent": ("node_gpu_utilization_ratio", 0.01),
    "gpu_celsius": ("node_gpu_temperature_celsius", 1),
}
OF_PORT = {
    "link": ("link_up", 1),
    "link_gbps": ("link_speed_bytes_per_second", GBPS),
    "rx_gbps": ("link_receive_bytes_per_second", GBPS),
    "tx_gbps": ("link_transmit_bytes_per_second", GBPS),
}
OF_MODEL = {
    "tokens_per_second": ("deployment_tokens_per_second", 1),
    "running": ("deployment_requests_running", 1),
    "waiting": ("deployment_requests_waiting", 1),
    "kv_cache_percent": ("deployment_kv_cache_ratio", 0.01),
}

# A gauge's name, its labels and its value.
Sample = tuple[str, tuple[object, ...], float]


def samples(clusters: Iterable[Cluster]) -> Iterator[Sample]:
    yield "workers", (), sum(map(liveness.is_alive, Worker.objects.all()))
    yield "panel_ok", (), not monitor.fault()
    yield "panel_disk_free_bytes", (), disk.room().free
    for cluster in clusters:
        status = ClusterStatus(cluster)
        for part in (_verdict, _nodes, _cables, _jobs, _deployments):
            for name, labels, value in part(status):
                yield name, (cluster.name, *labels), value


def _figures(
    table: Mapping[str, tuple[str, float]], stored: Mapping[str, Any], labels: tuple[object, ...]
) -> Iterator[Sample]:
    for key, (name, factor) in table.items():
        if stored.get(key) is not None:
            yield name, labels, round(stored[key] * factor, 4)


def _verdict(status: ClusterStatus) -> Iterator[Sample]:
    yield "cluster_info", (status.wiring.layout, str(status.cluster.simulated).lower()), 1
    for verdict in VERDICTS:
        yield "cluster_verdict", (verdict,), verdict == (status.verdict or "none")
    if status.validation and status.validation.ended_at:
        yield "cluster_verdict_stale", (), status.out_of_date
        yield "cluster_validated_timestamp_seconds", (), status.validation.ended_at.timestamp()
        counts = Counter(result.status for result in status.results)
        for outcome in WORST_FIRST:
            yield "cluster_results", (outcome,), counts[outcome]


def _nodes(status: ClusterStatus) -> Iterator[Sample]:
    yield "cluster_nodes", (), len(status.wiring.nodes)
    for live in status.history.live_nodes:
        yield from _figures(OF_NODE, live, (live["node"],))
        for port in live.get("ports", ()):
            yield from _figures(OF_PORT, port, (live["node"], port["port"]))


def _cables(status: ClusterStatus) -> Iterator[Sample]:
    for cable, mark in status.marks.items():
        for state in CABLE_STATES:
            yield "cable_state", (key_of(cable), state), state == mark.state
        if mark.gbps is not None:
            yield "cable_bandwidth_bytes_per_second", (key_of(cable),), round(mark.gbps * GBPS)
    if status.measurement and status.measurement.ended_at:
        yield "cluster_measured_timestamp_seconds", (), status.measurement.ended_at.timestamp()


def _jobs(status: ClusterStatus) -> Iterator[Sample]:
    counts = status.cluster.jobs.values_list("kind", "state").annotate(Count("pk"))
    for kind, state, count in counts.order_by("kind", "state"):
        yield "jobs", (kind, state), count


def _deployments(status: ClusterStatus) -> Iterator[Sample]:
    for state in CONDITIONS:
        yield "deployments", (state,), sum(model.condition == state for model in status.running)
    for model in (*status.running, *status.down):
        labels = (model.pk, model.recipe)
        is_ready = model.condition == "ready"
        yield "deployment_ready", labels, is_ready
        if is_ready and hasattr(model, "health"):
            yield from _figures(OF_MODEL, model.health.gauges, labels)
