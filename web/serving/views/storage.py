"""The models in the nodes' caches."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster.models.jobs import last_job
from cluster.models.recipes import Recipe
from cluster.serving.artifacts.transfers import amount
from tasks.serving import storage
from tasks.serving.kinds.download import Download
from web.core.views import cluster_named, cluster_page, page, person
from web.monitoring.cluster_status import ClusterStatus


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name), person(request))
    listing = storage.last_listing(cluster_status.cluster)
    job = last_job(cluster_status.cluster, *storage.KINDS, Download.kind, started_by__isnull=False)
    free = {node: amount(size) for node, size in listing.output["free"].items()} if listing else {}
    unknowns = (
        [result for result in listing.as_results() if result.status == "unknown"] if listing else []
    )
    unread = list(dict.fromkeys(node for result in unknowns for node in result.nodes))
    return cluster_page(
        request,
        "serving/storage/index.html",
        cluster_status,
        listing=listing,
        rows=storage.cached(cluster_status.cluster, listing),
        free=free,
        unread=unread,
        job=job,
        own_download=cluster_status.own(Download.kind),
        recipes=list(Recipe.objects.values_list("name", flat=True)),
    )


of_cluster: list[URLPattern] = [path("storage", index, name="storage")]
of_panel: list[URLPattern] = []
