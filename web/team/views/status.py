"""The read-only status link: making one, revoking it, and the page that it opens."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from cluster.models.nodes import Cluster
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.monitoring.status.public_summary import public_summary
from tasks.team.people import status_links
from web.core.views import cluster_action, stay
from web.team import links

REFRESH_SECONDS = 5


@cluster_action
def add(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    _, secret = status_links.create(request.user, cluster, request.POST.get("note", ""))
    terms = "It works until it is revoked, or you are no longer an admin here."
    return links.shown_once(request, links.absolute(request, "status", secret), terms)


@cluster_action
def revoke(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    link = get_object_or_404(status_links.of_cluster(request.user, cluster), pk=pk)
    status_links.revoke(request.user, link)
    return stay(request, "cluster-people", cluster)


@login_not_required
@require_safe
def show(request: HttpRequest, secret: str, as_json: bool = False) -> HttpResponse:
    cluster = status_links.cluster_for(secret)
    if cluster is None:
        raise Http404
    status = ClusterStatus(cluster)
    shown = public_summary(status)
    response: HttpResponse
    if as_json:
        response = JsonResponse(shown)
    else:
        context = {
            "shown": shown,
            "cluster": cluster,
            "wiring": status.wiring,
            "marks": status.marks,
        }
        response = render(request, "team/people/status.html", context)
        response["Refresh"] = REFRESH_SECONDS
    response["X-Robots-Tag"] = "noindex"
    return response
