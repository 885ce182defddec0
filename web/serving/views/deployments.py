"""The pages of the models that a cluster runs, that it ran, and that its nodes store."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.cache import add_never_cache_headers

from cluster import access
from cluster.models.nodes import Cluster
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.recipes import library
from tasks.serving import overview
from tasks.serving.adoption import adopting
from tasks.serving.swapping import pins
from web.core.forms import override
from web.core.views import (
    Context,
    cluster_action,
    cluster_page,
    go,
    paged,
    plain_cluster_page,
    stay,
)

# The one card that follows the models, so that no whole page has to.
gauges = plain_cluster_page("serving/running/gauges.html")


@cluster_page("serving/deployments/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    return {"ended": paged(request, overview.ended(status.cluster))}


@cluster_page("serving/deployments/detail.html")
def detail(request: HttpRequest, status: ClusterStatus, pk: int) -> Context:
    deployment = get_object_or_404(status.cluster.deployments, pk=pk)
    return {"deployment": deployment} | overview.drafted_recipe(deployment)


@cluster_action
def release(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    deployment = get_object_or_404(cluster.deployments, pk=pk)
    adopting.release(request.user, deployment, override(request))
    return go(request, "deployments", cluster, say=f"{deployment} is released, and still runs.")


@cluster_action
def forget(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    library.forget_deployment(request.user, get_object_or_404(cluster.deployments, pk=pk))
    return go(request, "deployments", cluster, say="The deployment is forgotten.")


@cluster_action
def reveal_key(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    access.require(request.user, "operator", cluster)
    key = get_object_or_404(cluster.deployments, pk=pk).api_key
    response = render(request, "core/copy.html", {"text": key, "what": "the API key"})
    add_never_cache_headers(response)
    return response


@cluster_action
def pin(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    deployment = get_object_or_404(cluster.deployments, pk=pk)
    pinned = request.POST.get("pinned") == "true"
    pins.set_pinned(request.user, deployment, pinned, override(request))
    return stay(request, "deployment", cluster, pk)


@cluster_page("serving/swapping.html")
def swapping(request: HttpRequest, status: ClusterStatus) -> Context:
    return overview.swapping_overview(status.cluster)


@cluster_page("serving/storage/index.html")
def storage(request: HttpRequest, status: ClusterStatus) -> Context:
    return overview.storage_overview(request.user, status.cluster)
