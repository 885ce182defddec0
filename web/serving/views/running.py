"""A running model's gauges, and its key."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, path
from django.utils.cache import add_never_cache_headers

from cluster import access
from web.core.views import action, cluster_named, cluster_page, page, person
from web.monitoring.cluster_status import ClusterStatus


@page
def gauges(request: HttpRequest, name: str) -> HttpResponse:
    """The one card that follows the models, so that no whole page has to."""
    return cluster_page(
        request, "serving/running/gauges.html", ClusterStatus(cluster_named(request, name))
    )


@action
def reveal_key(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    access.require(person(request), "operator", cluster)
    key = get_object_or_404(cluster.deployments, pk=pk).api_key
    response = render(request, "core/copy.html", {"text": key, "what": "the API key"})
    add_never_cache_headers(response)
    return response


of_cluster: list[URLPattern] = [
    path("gauges", gauges, name="gauges"),
    path("deployments/<int:pk>/key", reveal_key, name="deployment-key"),
]
of_panel: list[URLPattern] = []
