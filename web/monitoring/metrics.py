"""What Prometheus scrapes. All is read from the database, so any web server gives the same figures."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import Count
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cluster import disk
from cluster.models.jobs import Job, Worker
from cluster.models.nodes import Cluster
from cluster.models.serving import CONDITIONS, DeploymentHealth
from cluster.results import WORST_FIRST
from cluster.validation.history.speeds import key_of
from tasks.health import monitor
from tasks.jobs import liveness
from web.monitoring.cluster_status import ClusterStatus

GIB = 2**30
GBPS = 1e9 / 8  # in bytes a second, since Prometheus keeps to base units
VERDICTS = ("pass", "warn", "fail", "error", "none")
CABLE_STATES = ("pass", "warn", "fail", "unknown", "unchecked", "planned")

# Each gauge's labels, and what it means.
GAUGES = {
    "workers": ("", "Workers that are alive."),
    "panel_ok": ("", "0 while its disk is full, its database is unusable or a key is lost."),
    "panel_disk_free_bytes": ("", "Room on the disk of the data folder."),
    "cluster_info": ("cluster layout simulated", "Always 1."),
    "cluster_verdict": (
        "cluster verdict",
        "1 for the verdict of the last validation, 0 for the others.",
    ),
    "cluster_verdict_stale": ("cluster", "1 if that verdict is out of date."),
    "cluster_validated_timestamp_seconds": ("cluster", "When that validation ended."),
    "cluster_results": ("cluster status", "Results of that validation."),
    "cluster_nodes": ("cluster", "Members."),
    "node_up": (
        "cluster node",
        "1 if the watcher reached it just now. Absent while nothing watches it.",
    ),
    "node_memory_total_bytes": ("cluster node", "Unified memory."),
    "node_memory_used_bytes": ("cluster node", "Unified memory that is not available."),
    "node_gpu_utilization_ratio": ("cluster node", "How busy its GPU is."),
    "node_gpu_temperature_celsius": ("cluster node", "Its GPU's temperature."),
    "link_up": ("cluster node port", "1 if both halves of the port have a carrier."),
    "link_speed_bytes_per_second": ("cluster node port", "The negotiated speed."),
    "link_receive_bytes_per_second": (
        "cluster node port",
        "Traffic in, with RDMA, between the last two looks.",
    ),
    "link_transmit_bytes_per_second": (
        "cluster node port",
        "Traffic out, with RDMA, between the last two looks.",
    ),
    "cable_state": (
        "cluster cable state",
        "1 for what the last validation found of the cable, 0 for the others.",
    ),
    "cable_bandwidth_bytes_per_second": (
        "cluster cable",
        "Its slower direction, as last measured.",
    ),
    "cluster_measured_timestamp_seconds": ("cluster", "When the last bandwidth test ended."),
    "jobs": ("cluster kind state", "Stored jobs. It falls when old ones are deleted."),
    "deployments": ("cluster state", "Models that have not ended, by state."),
    "deployment_ready": (
        "cluster deployment recipe",
        "1 if the watcher has just seen it serve; 0 if not, or if it died.",
    ),
    "deployment_tokens_per_second": (
        "cluster deployment recipe",
        "Generated between the last two looks.",
    ),
    "deployment_requests_running": ("cluster deployment recipe", "Requests being served."),
    "deployment_requests_waiting": ("cluster deployment recipe", "Requests in its queue."),
    "deployment_kv_cache_ratio": (
        "cluster deployment recipe",
        "How much of its KV cache is in use.",
    ),
}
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

Sample = tuple[str, tuple[object, ...], float]


class Metrics(Collector):
    """What is not known has no sample, rather than a zero."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self.clusters = clusters

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"patchbay_{name}", meaning, labels=labels.split())
            for name, (labels, meaning) in GAUGES.items()
        }
        families["workers"].add_metric([], sum(map(liveness.is_alive, Worker.objects.all())))
        families["panel_ok"].add_metric([], not monitor.fault())
        families["panel_disk_free_bytes"].add_metric([], disk.room().free)
        for cluster_status in map(ClusterStatus, self.clusters):
            for part in (_verdict, _nodes, _cables, _jobs, _deployments):
                for name, labels, value in part(cluster_status):
                    families[name].add_metric(
                        [cluster_status.cluster.name, *map(str, labels)], float(value)
                    )
        return families.values()


def _figures(
    table: Mapping[str, tuple[str, float]], stored: Mapping[str, Any], labels: tuple[object, ...]
) -> Iterator[Sample]:
    for key, (name, factor) in table.items():
        if stored.get(key) is not None:
            yield name, labels, round(stored[key] * factor, 4)


def _verdict(cluster_status: ClusterStatus) -> Iterator[Sample]:
    yield (
        "cluster_info",
        (cluster_status.wiring.layout, str(cluster_status.cluster.simulated).lower()),
        1,
    )
    for verdict in VERDICTS:
        yield "cluster_verdict", (verdict,), verdict == (cluster_status.verdict or "none")
    if cluster_status.validation and cluster_status.validation.ended_at:
        yield "cluster_verdict_stale", (), cluster_status.out_of_date
        yield (
            "cluster_validated_timestamp_seconds",
            (),
            cluster_status.validation.ended_at.timestamp(),
        )
        for status in WORST_FIRST:
            yield (
                "cluster_results",
                (status,),
                sum(result.status == status for result in cluster_status.results),
            )


def _nodes(cluster_status: ClusterStatus) -> Iterator[Sample]:
    yield "cluster_nodes", (), len(cluster_status.wiring.nodes)
    for live in cluster_status.past.live_nodes:
        yield from _figures(OF_NODE, live, (live["node"],))
        for port in live.get("ports", ()):
            yield from _figures(OF_PORT, port, (live["node"], port["port"]))


def _cables(cluster_status: ClusterStatus) -> Iterator[Sample]:
    for cable, mark in cluster_status.marks.items():
        for state in CABLE_STATES:
            yield "cable_state", (key_of(cable), state), state == mark.state
        if mark.gbps is not None:
            yield "cable_bandwidth_bytes_per_second", (key_of(cable),), round(mark.gbps * GBPS)
    if cluster_status.measurement and cluster_status.measurement.ended_at:
        yield (
            "cluster_measured_timestamp_seconds",
            (),
            cluster_status.measurement.ended_at.timestamp(),
        )


def _jobs(cluster_status: ClusterStatus) -> Iterator[Sample]:
    counts = (
        Job.objects.filter(cluster=cluster_status.cluster)
        .values_list("kind", "state")
        .annotate(Count("pk"))
    )
    for kind, state, count in counts.order_by("kind", "state"):
        yield "jobs", (kind, state), count


def _deployments(cluster_status: ClusterStatus) -> Iterator[Sample]:
    for state in CONDITIONS:
        yield "deployments", (state,), sum(one.condition == state for one in cluster_status.running)
    for one in cluster_status.running:
        health, labels = getattr(one, "health", None) or DeploymentHealth(), (one.pk, one.recipe)
        yield "deployment_ready", labels, one.condition == "ready"
        yield from _figures(OF_MODEL, health.gauges if one.condition == "ready" else {}, labels)
    for outage in cluster_status.outages:
        if outage.deployment not in cluster_status.running:
            yield "deployment_ready", (outage.deployment.pk, outage.deployment.recipe), 0
