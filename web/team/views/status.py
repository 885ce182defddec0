"""The read-only status link: making one, revoking it, and what it shows."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from tasks.health import monitor
from web.core.views import action, cluster_named, person, stay
from web.monitoring.cluster_status import ClusterStatus
from web.team import links, status_links
from web.team.views.people import shown_once

REFRESH_SECONDS = 5


@action
def add(request: HttpRequest, name: str) -> HttpResponse:
    _, secret = status_links.create(
        person(request), cluster_named(request, name), request.POST.get("note", "")
    )
    return shown_once(
        request,
        links.absolute(request, "status", secret),
        "It works until it is revoked, or you are no longer an admin here.",
    )


@action
def revoke(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    rows = status_links.of_cluster(person(request), cluster_named(request, name))
    status_links.revoke(person(request), get_object_or_404(rows, pk=pk))
    return stay(request, "cluster-people", name)


@login_not_required
@require_safe
def show(request: HttpRequest, secret: str, as_json: bool = False) -> HttpResponse:
    cluster = status_links.cluster_for(secret)
    if cluster is None:
        raise Http404
    cluster_status = ClusterStatus(cluster)
    fault = monitor.fault()
    shown = status_links.shown(cluster_status) | {"panel_fault": fault.title if fault else None}
    headers = {"X-Robots-Tag": "noindex"}
    if as_json:
        return JsonResponse(shown, headers=headers)
    context = {
        "shown": shown,
        "cluster": cluster,
        "wiring": cluster_status.wiring,
        "marks": cluster_status.marks,
    }
    response = render(request, "team/people/status.html", context)
    for name, value in (headers | {"Refresh": str(REFRESH_SECONDS)}).items():
        response[name] = value
    return response
