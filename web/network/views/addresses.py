"""The address plan in force, and those before it."""

from django.http import HttpRequest, HttpResponse

from tasks.network import applied_plans
from web.core.views import cluster_named, cluster_page, page, paged
from web.monitoring.cluster_status import ClusterStatus


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    cluster_status, history = (
        ClusterStatus(cluster),
        paged(request, cluster.address_plans.order_by("-pk")),
    )
    members = cluster_status.wiring.nodes
    return cluster_page(
        request,
        "network/index.html",
        cluster_status,
        current=cluster_status.applied,
        undoable=applied_plans.undoable(cluster),
        history=history,
        plans=[
            (row, row.as_plan().among(members), [n for n in row.changed_nodes if n in members])
            for row in history
        ],
    )
