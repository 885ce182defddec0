"""The History page, the comparison of two validations, and the choice of a baseline."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.validation.history.compare import compare, sentences
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.validation.history import baselines, queries
from web.core.views import Context, cluster_action, cluster_page, go, paged


@cluster_page("validation/history/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    runs = paged(request, queries.listed_runs(status.cluster))
    return {"runs": runs, "chosen": status.history.suggested_pair}


@cluster_page("validation/history/compare.html")
def comparison(request: HttpRequest, status: ClusterStatus) -> Context:
    defaults = status.history.suggested_pair
    chosen = {side: request.GET.get(side, defaults.get(side, "")) for side in ("before", "after")}
    if not all(chosen.values()):
        return {"too_few": True}
    try:
        before, after = (baselines.snapshot_of(status.cluster, job) for job in chosen.values())
    except Problem as problem:
        return {"chosen": chosen, "results": [problem.result]}
    return {"chosen": chosen, "changes": sentences(before, after), "rows": compare(before, after)}


@cluster_action
def choose_baseline(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    baselines.choose_baseline(request.user, get_object_or_404(cluster.jobs, pk=pk))
    return go(request, "history", cluster, say=f"The validation of job {pk} is the baseline.")
