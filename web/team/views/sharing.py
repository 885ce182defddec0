"""The pages and forms for reservations, notes and notices."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django_htmx.http import trigger_client_event

from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.notifications import notices
from tasks.team import current_work, notes, reservations
from web.core.forms import based_on, fields, override
from web.core.views import Context, action, cluster_action, cluster_page, go, stay


@cluster_page("team/sharing/reservations.html")
def reserved(request: HttpRequest, status: ClusterStatus) -> Context:
    current = current_work.reserved([status.cluster])
    return {"reservations": current, "chosen": request.GET.getlist("node")}


@cluster_action
def reserve(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    nodes = request.POST.getlist("nodes")
    if not nodes:
        raise Problem("reservation.nodes", "No node is ticked.", "Tick those that you need.")
    typed = fields(request, "until", "note", "zone", "override")
    made = reservations.reserve(request.user, cluster, nodes, *typed)
    return go(request, "reservations", cluster, say=f"You have reserved {made}.")


@cluster_action
def release(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    reservation = get_object_or_404(cluster.reservations, pk=pk)
    reservations.release(request.user, reservation, override(request))
    return stay(request, "reservations", cluster)


@action
def dismiss(request: HttpRequest, pk: int) -> HttpResponse:
    notices.dismiss(request.user, pk)
    return stay(request, "clusters")


@cluster_action
def write_note(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    subject, text = fields(request, "subject", "text")
    note = notes.write(request.user, cluster, subject, text, based_on(request))
    version = {"version": notes.version_of(note.text)}
    return trigger_client_event(stay(request, "cluster", cluster), "stored", version)
