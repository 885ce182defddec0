"""The models in the nodes' caches."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster.models import Recipe
from cluster.serving.transfers import amount
from tasks import storage
from tasks.kinds.storage import Download
from web.standing import Standing
from web.views.common import cluster_named, cluster_page, page, person


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    standing = Standing(cluster_named(request, name), person(request))
    listing = storage.last_listing(standing.cluster)
    job = standing.cluster.last_job(*storage.KINDS, Download.kind, started_by__isnull=False)
    free = {node: amount(size) for node, size in listing.output["free"].items()} if listing else {}
    unknowns = (
        [result for result in listing.as_results() if result.status == "unknown"] if listing else []
    )
    unread = list(dict.fromkeys(node for result in unknowns for node in result.nodes))
    return cluster_page(
        request,
        "storage/index.html",
        standing,
        listing=listing,
        rows=storage.cached(standing.cluster, listing),
        free=free,
        unread=unread,
        job=job,
        own_download=standing.own(Download.kind),
        recipes=list(Recipe.objects.values_list("name", flat=True)),
    )


of_cluster: list[URLPattern] = [path("storage", index, name="storage")]
of_panel: list[URLPattern] = []
