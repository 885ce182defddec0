"""The address plan in force, and those before it."""

from django.http import HttpRequest, HttpResponse

from tasks import inventory
from web.standing import Standing
from web.views.common import cluster_named, cluster_page, page, paged


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    return cluster_page(
        request,
        "network/index.html",
        Standing(cluster),
        current=cluster.address_plan(),
        undoable=inventory.undoable(cluster),
        history=paged(request, cluster.address_plans.order_by("-pk")),
    )
