"""The list of clusters, and each one's Overview and Settings pages."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster import access
from cluster.models.nodes import Cluster
from tasks import edits
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.nodes import inventory
from tasks.team import current_work
from web.core.forms import based_on, fields, override
from web.core.views import Context, action, cluster_action, cluster_page, go, page

RECENT_JOBS = 6


@page
def index(request: HttpRequest) -> HttpResponse:
    user = request.user
    statuses = [ClusterStatus(cluster, user) for cluster in access.clusters_of(user)]
    return render(request, "nodes/clusters/index.html", {"statuses": statuses})


@cluster_page("nodes/clusters/overview.html")
def overview(request: HttpRequest, status: ClusterStatus) -> Context:
    return {"jobs": current_work.listed_jobs(request.user, status.cluster)[:RECENT_JOBS]}


@cluster_page("nodes/clusters/settings.html")
def settings(request: HttpRequest, status: ClusterStatus) -> Context:
    return {"version": edits.version(inventory.cluster_values(status.cluster))}


@action
def create(request: HttpRequest) -> HttpResponse:
    cluster = inventory.create_cluster(request.user, *fields(request, "name", "description"))
    return go(request, "setup", cluster)


@cluster_action
def describe(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    description = request.POST.get("description", "")
    inventory.describe_cluster(request.user, cluster, description, based_on(request))
    return go(request, "cluster", cluster, say="The description is saved.")


@cluster_action
def delete(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    inventory.delete_cluster(request.user, cluster, override(request))
    return go(request, "clusters", say=f"{cluster} is deleted.")
