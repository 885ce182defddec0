"""The list of clusters, and each one's overview and settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster import access
from tasks import edits
from tasks.nodes import inventory
from web.core.views import action, based_on, cluster_named, cluster_page, go, override, page, person
from web.monitoring.cluster_status import ClusterStatus

RECENT_JOBS = 6


@page
def index(request: HttpRequest) -> HttpResponse:
    visible = access.clusters_of(person(request))
    standings = [ClusterStatus(cluster, person(request)) for cluster in visible]
    return render(request, "nodes/clusters/index.html", {"standings": standings})


@page
def overview(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    jobs = cluster.jobs.select_related("started_by").defer("results", "output")[:RECENT_JOBS]
    return cluster_page(
        request, "nodes/clusters/overview.html", ClusterStatus(cluster, person(request)), jobs=jobs
    )


@page
def settings(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    version = edits.version(inventory.cluster_values(cluster))
    return cluster_page(
        request, "nodes/clusters/settings.html", ClusterStatus(cluster), version=version
    )


@action
def create(request: HttpRequest) -> HttpResponse:
    form = request.POST
    cluster = inventory.create_cluster(
        person(request), form.get("name", ""), form.get("description", "")
    )
    return go(request, "setup", cluster.name)


@action
def describe(request: HttpRequest, name: str) -> HttpResponse:
    description = request.POST.get("description", "")
    inventory.describe_cluster(
        person(request), cluster_named(request, name), description, based_on(request)
    )
    return go(request, "cluster", name, say="The description is saved.")


@action
def delete(request: HttpRequest, name: str) -> HttpResponse:
    inventory.delete_cluster(person(request), cluster_named(request, name), override(request))
    return go(request, "clusters", say=f"{name} is deleted.")
