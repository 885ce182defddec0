"""The API for past validations: the baseline, comparisons, measured speeds and the matrix."""

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from cluster.models.jobs import summarised
from cluster.validation.history.compare import compare, sentences
from cluster.validation.history.speeds import key_of
from cluster.validation.reports import matrix
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.monitoring.status.history_context import HistoryContext
from tasks.network.setup.network_status import predates_change
from tasks.validation.history import baselines, queries
from tasks.validation.kinds.validate import Validate
from tasks.validation.output import ValidateOutput
from web.core.api import lookup
from web.core.api.paging import Page
from web.core.api.schemas import Body, Json, list_of
from web.jobs.schemas import JobSummary

router = Router(tags=["validation"])


class Baseline(Schema):
    baseline: Json | None = Field(description="Its job, and the `nodes` and `cables` as they were.")


class ChosenRun(Body):
    job: int


class RunComparison(Schema):
    before: str
    after: str
    changes: list[str] = Field(description="In sentences.")
    differences: list[Json]


class CableSpeeds(Schema):
    ends: list[str]
    measurements: list[Json] = Field(description="Each has `job`, `at` and `gbps`.")


class Speeds(Schema):
    cables: list[CableSpeeds]


@router.get("/clusters/{cluster}/runs", response=list_of("runs", JobSummary))
def list_runs(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """List the validations that can be compared, newest first."""
    return page.of("runs", summarised(queries.runs(lookup.cluster(request, cluster))))


@router.get("/clusters/{cluster}/baseline", response=Baseline)
def get_baseline(request: HttpRequest, cluster: str) -> Json:
    baseline = baselines.baseline_of(lookup.cluster(request, cluster))
    if not baseline:
        return {"baseline": None}
    snapshot = baseline.as_snapshot()
    cables = [
        {"ends": cable.to_json(), "gbps": snapshot.speeds.get(key_of(cable))}
        for cable in snapshot.wiring.cables
    ]
    return {"baseline": baselines.describe(baseline) | {"nodes": snapshot.nodes, "cables": cables}}


@router.put("/clusters/{cluster}/baseline", response=Baseline)
def choose_baseline(request: HttpRequest, cluster: str, body: ChosenRun) -> Json:
    job = lookup.numbered(lookup.cluster(request, cluster).jobs.all(), "job", body.job)
    baselines.choose_baseline(request.user, job)
    return get_baseline(request, cluster)


@router.get("/clusters/{cluster}/compare", response=RunComparison)
def compare_runs(
    request: HttpRequest, cluster: str, before: str = "baseline", after: str = ""
) -> Json:
    """Compare two validations, each a job's number or `baseline`. `after` defaults to the last."""
    row = lookup.cluster(request, cluster)
    after = after or HistoryContext(row).newest
    old = baselines.snapshot_of(row, before)
    new = baselines.snapshot_of(row, after)
    return {
        "before": before,
        "after": after,
        "changes": sentences(old, new),
        "differences": [change.to_json() for change in compare(old, new)],
    }


@router.get("/clusters/{cluster}/speeds", response=Speeds)
def list_speeds(request: HttpRequest, cluster: str) -> Json:
    """List each cable's figures from the last 500 bandwidth tests, oldest first."""
    measurements = queries.measurements(lookup.cluster(request, cluster))
    cables = [
        {"ends": cable.to_json(), "measurements": [row._asdict() for row in rows]}
        for cable, rows in measurements.items()
    ]
    return {"cables": cables}


@router.get("/clusters/{cluster}/bandwidth")
def get_bandwidth(request: HttpRequest, cluster: str) -> Json:
    """Get the last measurement: its flows, load rounds, port counters, and matrix of Gb/s."""
    status = ClusterStatus(lookup.cluster(request, cluster))
    job = status.measurement
    output = Validate.output_of(job) if job else ValidateOutput()
    heat = matrix.heat_map(output.bandwidth, output.ports)
    problems = matrix.problems(job.as_results() if job else ())
    return {
        "job": job and job.pk,
        "measured_at": job and job.created_at,
        "out_of_date": bool(job and predates_change(job, status.cluster)),
        "matrix": {"nodes": heat.nodes, "gbps": [[cell.gbps for cell in row] for row in heat.rows]},
        "problems": [result.to_json() for result in problems],
        **output.model_dump(include=set(matrix.KEYS)),
    }
