"""The bandwidth matrix. A `validate` job measures it; `lossless_preview` and `lossless` jobs change PFC and ECN."""

from django.http import HttpRequest
from ninja import Router

from cluster.validation.reports import matrix
from web.core.api import lookup
from web.core.api.shapes import Json
from web.monitoring.cluster_status import ClusterStatus

router = Router(tags=["bandwidth"])


@router.get("/clusters/{cluster}/bandwidth")
def get_bandwidth(request: HttpRequest, cluster: str) -> Json:
    """The last measurement: flows, load rounds, each port's counters, and Gb/s by sender and receiver."""
    cluster_status = ClusterStatus(lookup.cluster(request, cluster))
    job = cluster_status.measurement
    figures: dict[str, list[matrix.Row]] = {
        key: job.output.get(key, []) if job else [] for key in matrix.KEYS
    }
    heat = matrix.heat_map(figures["bandwidth"], figures["ports"])
    return {
        "job": job and job.pk,
        "measured_at": job and job.created_at,
        "out_of_date": bool(job and cluster_status.predates_change(job)),
        "matrix": {"nodes": heat.nodes, "gbps": [[cell.gbps for cell in row] for row in heat.rows]},
        "problems": [
            result.to_json() for result in matrix.problems(job.as_results() if job else ())
        ],
        **figures,
    }
