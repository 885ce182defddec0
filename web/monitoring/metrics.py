"""Names and describes the gauges and counters that Prometheus scrapes."""

from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from cluster import access
from tasks.gateway import usage
from tasks.monitoring.status.samples import samples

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
    "cluster_nodes": ("cluster", "Nodes."),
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
# What the gateway has counted, by the field of `Usage`.
COUNTERS = {
    "requests": "Requests through the gateway.",
    "prompt_tokens": "Tokens in their prompts.",
    "completion_tokens": "Tokens in their answers.",
}
COUNTER_LABELS = {"cluster": "cluster__name", "person": "who", "token": "key", "model": "model"}


class Metrics(Collector):
    def __init__(self, user: access.Person) -> None:
        self.user = user

    def collect(self) -> Iterable[Metric]:
        return (*self._gauges(), *self._counters())

    def _counters(self) -> Iterable[Metric]:
        rows = list(usage.running_totals(self.user))
        for count, meaning in COUNTERS.items():
            name = f"patchbay_gateway_{count}"
            family = CounterMetricFamily(name, meaning, labels=list(COUNTER_LABELS))
            for row in rows:
                family.add_metric([row[field] for field in COUNTER_LABELS.values()], row[count])
            yield family

    def _gauges(self) -> Iterable[Metric]:
        families = {
            name: GaugeMetricFamily(f"patchbay_{name}", meaning, labels=labels.split())
            for name, (labels, meaning) in GAUGES.items()
        }
        for name, labels, value in samples(access.clusters_of(self.user)):
            families[name].add_metric([str(label) for label in labels], float(value))
        return families.values()
