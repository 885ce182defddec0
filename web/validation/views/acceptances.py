"""The forms that accept a warning, and that revoke an acceptance."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.nodes import Cluster
from tasks.validation import acceptances
from web.core.forms import fields
from web.core.views import cluster_action, stay


@cluster_action
def accept(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    acceptances.accept(request.user, cluster, *fields(request, "finding", "reason", "summary"))
    return stay(request, "cluster", cluster)


@cluster_action
def revoke(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    acceptances.revoke(request.user, get_object_or_404(cluster.acceptances, pk=pk))
    return stay(request, "repairs", cluster)
