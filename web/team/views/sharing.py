"""Reservations, notes and the audit log."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import trigger_client_event

from cluster.models.team import Entry
from cluster.results import Problem, results_of
from cluster.team.audit_file import FORMATS
from tasks.jobs import claims
from tasks.notifications import notices
from tasks.team import audit_search, notes, reservations
from web.core.downloads import streamed
from web.core.paging import PAGE_SIZE
from web.core.views import (
    action,
    based_on,
    cluster_named,
    cluster_page,
    go,
    override,
    page,
    person,
    refuse,
    stay,
)
from web.monitoring.cluster_status import ClusterStatus


@page
def reserved(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    context = {
        "reservations": claims.reservations_now().filter(cluster=cluster),
        "chosen": request.GET.getlist("node"),
    }
    return cluster_page(
        request, "team/sharing/reservations.html", ClusterStatus(cluster), **context
    )


@action
def reserve(request: HttpRequest, name: str) -> HttpResponse:
    cluster, form = cluster_named(request, name), request.POST
    if not form.getlist("nodes"):
        raise Problem("reservation.nodes", "No node is ticked.", "Tick those that you need.")
    typed = (form.get(field, "") for field in ("until", "note", "zone", "override"))
    made = reservations.reserve(person(request), cluster, form.getlist("nodes"), *typed)
    return go(request, "reservations", name, say=f"You have reserved {made}.")


@action
def release(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    reservation = get_object_or_404(cluster_named(request, name).reservations, pk=pk)
    reservations.release(person(request), reservation, override(request))
    return stay(request, "reservations", name)


@action
def dismiss(request: HttpRequest, pk: int) -> HttpResponse:
    notices.of(person(request)).filter(pk=pk).delete()
    return stay(request, "clusters")


@action
def write_note(request: HttpRequest, name: str) -> HttpResponse:
    subject, text = request.POST.get("subject", ""), request.POST.get("text", "")
    note = notes.write(
        person(request), cluster_named(request, name), subject, text, based_on(request)
    )
    return trigger_client_event(
        stay(request, "cluster", name), "stored", {"version": notes.version_of(note.text)}
    )


def _search(request: HttpRequest) -> audit_search.Search:
    return audit_search.Search(
        **{
            name: request.GET[name]
            for name in audit_search.Search.model_fields
            if name in request.GET
        }
    )


@page
def audit(request: HttpRequest, name: str = "") -> HttpResponse:
    """Paged by entry and not by number, so that a page neither counts the log nor shifts as it grows."""
    cluster, search = cluster_named(request, name) if name else None, _search(request)
    try:
        entries, refusal = audit_search.find(person(request), search, cluster), []
    except Problem as problem:
        entries, refusal = Entry.objects.none(), results_of(problem)
    before = request.GET.get("before", "")[:18]
    if before.isdecimal():
        entries = entries.filter(pk__lt=int(before))
    rows = list(entries[: PAGE_SIZE + 1])
    older = rows[-2].pk if len(rows) > PAGE_SIZE else None
    context = {"entries": rows[:PAGE_SIZE], "older": older, "search": search, "results": refusal}
    if cluster:
        return cluster_page(
            request, "team/sharing/audit_of_cluster.html", ClusterStatus(cluster), **context
        )
    return render(request, "team/sharing/audit.html", context)


@require_safe
def export(request: HttpRequest, name: str = "") -> HttpResponseBase:
    cluster, form = cluster_named(request, name) if name else None, request.GET.get("format", "csv")
    try:
        pieces = audit_search.export(
            audit_search.find(person(request), _search(request), cluster), form
        )
    except Problem as problem:
        return refuse(request, problem, 400)
    return streamed(f"{name or 'patchbay'}-audit.{form}", FORMATS[form], pieces)


of_cluster = [
    path("reservations", reserved, name="reservations"),
    path("reserve", reserve, name="reserve"),
    path("reservations/<int:pk>/release", release, name="reservation-release"),
    path("note", write_note, name="note"),
    path("audit", audit, name="cluster-audit"),
    path("audit/export", export, name="cluster-audit-export"),
]
of_panel = [
    path("audit", audit, name="audit"),
    path("audit/export", export, name="audit-export"),
    path("notices/<int:pk>/dismiss", dismiss, name="notice-dismiss"),
]
