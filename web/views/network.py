"""The address plan in force, and those before it."""

from django.http import HttpRequest, HttpResponse

from tasks import inventory
from web.standing import Standing
from web.views.common import cluster_named, cluster_page, page, paged


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    standing, history = Standing(cluster), paged(request, cluster.address_plans.order_by("-pk"))
    members = standing.wiring.nodes
    return cluster_page(
        request,
        "network/index.html",
        standing,
        current=standing.applied,
        undoable=inventory.undoable(cluster),
        history=history,
        plans=[
            (row, row.as_plan().among(members), [n for n in row.changed_nodes if n in members])
            for row in history
        ],
    )
