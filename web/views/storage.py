"""The models in the nodes' caches."""

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster.serving.transfers import amount
from tasks import storage
from web.standing import Standing
from web.views.common import cluster_named, cluster_page, page


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    standing = Standing(cluster_named(request, name))
    listing, job = storage.last_listing(standing.cluster), standing.latest(*storage.KINDS)
    free = {node: amount(size) for node, size in listing.output["free"].items()} if listing else {}
    rows = storage.cached(standing.cluster, listing)
    return cluster_page(request, "storage/index.html", standing, listing=listing, rows=rows, free=free, job=job)


of_cluster: list[URLPattern] = [path("storage", index, name="storage")]
of_panel: list[URLPattern] = []
