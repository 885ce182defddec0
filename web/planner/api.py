"""The API for planning a cluster that does not exist yet, and for cluster files."""

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Schema, Status

from cluster import access
from cluster.models.nodes import Cluster
from cluster.planner.comparison import compare_layouts
from cluster.results import Result, verdict_of
from tasks.network import planned
from tasks.planner import cluster_files
from web.core.api import lookup
from web.core.api.schemas import Body, Json
from web.planner.views import plan_files

router = Router(tags=["planner"])


class Question(Schema):
    nodes: int | None = None
    layout: str = ""
    model: list[str] = []


class Planned(Body):
    name: str
    nodes: int
    layout: str = ""


class ClusterFile(Body):
    text: str
    name: str = ""
    file_name: str = ""


class Matches(Body):
    units: dict[str, str]


@router.get("/planner")
def plan_layouts(request: HttpRequest, question: Query[Question]) -> Json:
    """Compare the layouts for a number of units, some models, or both. Nothing is stored."""
    access.require(request.user, "viewer")
    return compare_layouts(question.nodes, question.layout, question.model).to_json()


@router.get("/planner/files")
def download_plan_files(request: HttpRequest, nodes: int, layout: str = "") -> HttpResponse:
    """Download a layout's cable list, netplan files and switch settings, as a zip archive."""
    access.require(request.user, "viewer")
    return plan_files(compare_layouts(nodes, layout, recipes=False))


@router.post("/planner/clusters", response={201: Json})
def create_planned_cluster(request: HttpRequest, body: Planned) -> Status[Json]:
    """Make a cluster with no nodes yet, whose cables will be checked against the plan."""
    cluster = cluster_files.create_planned(request.user, body.name, body.nodes, body.layout)
    return Status(201, _created(cluster, []))


@router.post("/cluster-files", response={201: Json})
def import_cluster(request: HttpRequest, body: ClusterFile) -> Status[Json]:
    """Make a cluster from Patchbay's, NVIDIA's or sparkrun's file. Then enrol its `hosts`."""
    imported = cluster_files.import_cluster(request.user, body.text, body.name, body.file_name)
    return Status(201, _created(*imported))


@router.get("/clusters/{cluster}/file")
def export_cluster(request: HttpRequest, cluster: str) -> Json:
    """Get the cluster file, as `text`. It holds no secret."""
    row = lookup.cluster(request, cluster)
    return {"cluster": row.name, "text": cluster_files.export_cluster(request.user, row)}


@router.get("/clusters/{cluster}/planned")
def get_planned_units(request: HttpRequest, cluster: str) -> Json:
    """Say which node each planned unit is, and how the cables differ from the plan."""
    return _progress(lookup.cluster(request, cluster))


@router.put("/clusters/{cluster}/planned")
def match_planned_units(request: HttpRequest, cluster: str, body: Matches) -> Json:
    """Set which node each unit is. Units that are left out are matched automatically."""
    row = lookup.cluster(request, cluster)
    cluster_files.assign(request.user, row, body.units)
    return _progress(row)


@router.delete("/clusters/{cluster}/planned", response={204: None})
def drop_cluster_plan(request: HttpRequest, cluster: str) -> None:
    """Stop comparing the cluster with its plan. All else stays."""
    cluster_files.drop_plan(request.user, lookup.cluster(request, cluster))


def _report(results: list[Result]) -> Json:
    return {"verdict": verdict_of(results), "results": [result.to_json() for result in results]}


def _created(cluster: Cluster, remarks: list[Result]) -> Json:
    return _report(remarks) | {
        "cluster": cluster.name,
        "hosts": planned.still_to_add(cluster).get("hosts", "").split(),
    }


def _progress(cluster: Cluster) -> Json:
    progress = cluster_files.progress_of(cluster)
    seen = cluster.seen_wiring()
    results = planned.differences(cluster, seen) if seen else []
    if progress.design.cables and not results:
        summary = "The cables have not been compared with the plan."
        fix = "Add exactly the planned units, then find the cables."
        results = [Result("cables.planned", "unknown", (), summary, fix)]
    return _report(results) | {
        "units": [{"unit": unit.name, "node": node or None} for unit, node in progress.units],
        "unplanned": progress.unplanned,
        "cables": [cable.to_json() for cable in progress.real.wiring.cables],
    }
