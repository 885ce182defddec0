"""Shows the Nodes page and each node's own, saves a node's login, and accepts its host key."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.nodes import Cluster
from cluster.network.wiring import all_ports
from tasks import edits
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.nodes import inventory
from web.core.forms import based_on, fields, override
from web.core.views import Context, cluster_action, cluster_page, go, plain_cluster_page

index = plain_cluster_page("nodes/index.html")


@cluster_page("nodes/detail.html")
def detail(request: HttpRequest, status: ClusterStatus, node: str) -> Context:
    row = get_object_or_404(status.cluster.nodes, name=node)
    return {
        "node": row,
        "ports": {end: status.wiring.cable_at(end) for end in all_ports([node])},
        "results": [result for result in status.results if node in result.nodes],
        "version": edits.version(inventory.node_values(row)),
    }


@cluster_action
def edit(request: HttpRequest, cluster: Cluster, node: str) -> HttpResponse:
    row = get_object_or_404(cluster.nodes, name=node)
    address, port, login, typed = fields(request, "address", "port", "user", "password")
    password = "" if "forget_password" in request.POST else typed or None
    inventory.edit_node(
        request.user, row, address, port, login, password, based_on(request), override(request)
    )
    return go(request, "node", cluster, node, say=f"{node} is saved.")


@cluster_action
def accept_key(request: HttpRequest, cluster: Cluster, node: str) -> HttpResponse:
    row = get_object_or_404(cluster.nodes, name=node)
    inventory.accept_host_key(request.user, row, request.POST.get("fingerprint", ""))
    return go(request, "node", cluster, node, say=f"The new host key of {node} is pinned.")
