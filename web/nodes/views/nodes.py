"""A cluster's nodes. Rebooting and removing one are jobs."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.nodes import Node
from cluster.network.wiring import PORTS, End
from tasks import edits
from tasks.nodes import inventory
from web.core.views import action, based_on, cluster_named, cluster_page, go, override, page, person
from web.monitoring.cluster_status import ClusterStatus


def _node(request: HttpRequest, name: str, node: str) -> Node:
    return get_object_or_404(cluster_named(request, name).nodes, name=node)


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    return cluster_page(request, "nodes/index.html", ClusterStatus(cluster_named(request, name)))


@page
def detail(request: HttpRequest, name: str, node: str) -> HttpResponse:
    stored = _node(request, name, node)
    cluster_status = ClusterStatus(stored.cluster)
    ports = {End(node, port): cluster_status.wiring.cable_at(End(node, port)) for port in PORTS}
    results = [result for result in cluster_status.results if node in result.nodes]
    version = edits.version(inventory.node_values(stored))
    context = {"node": stored, "ports": ports, "results": results, "version": version}
    return cluster_page(request, "nodes/detail.html", cluster_status, **context)


@action
def edit(request: HttpRequest, name: str, node: str) -> HttpResponse:
    form = request.POST
    inventory.edit_node(
        person(request),
        _node(request, name, node),
        address=form.get("address", ""),
        port=form.get("port", ""),
        login=form.get("user", ""),
        password="" if "forget_password" in form else form.get("password") or None,
        based_on=based_on(request),
        override=override(request),
    )
    return go(request, "node", name, node, say=f"{node} is saved.")


@action
def accept_key(request: HttpRequest, name: str, node: str) -> HttpResponse:
    inventory.accept_host_key(
        person(request), _node(request, name, node), request.POST.get("fingerprint", "")
    )
    return go(request, "node", name, node, say=f"The new host key of {node} is pinned.")
