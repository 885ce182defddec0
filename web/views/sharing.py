"""Reservations, notes and the audit log."""

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe
from django_htmx.http import trigger_client_event

from cluster.models.audit import Entry
from cluster.reports.audit_file import FORMATS
from cluster.results import Problem, results_of
from tasks.sharing import claims, notes, notices, reservations, trail
from web.downloads import streamed
from web.paging import PAGE_SIZE
from web.standing import Standing
from web.views.common import (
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


@page
def reserved(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    context = {
        "reservations": claims.reservations_now().filter(cluster=cluster),
        "chosen": request.GET.getlist("node"),
    }
    return cluster_page(request, "sharing/reservations.html", Standing(cluster), **context)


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


def _search(request: HttpRequest) -> trail.Search:
    return trail.Search(
        **{name: request.GET[name] for name in trail.Search.model_fields if name in request.GET}
    )


@page
def audit(request: HttpRequest, name: str = "") -> HttpResponse:
    """Paged by entry and not by number, so that a page neither counts the log nor shifts as it grows."""
    cluster, search = cluster_named(request, name) if name else None, _search(request)
    try:
        entries, refusal = trail.find(person(request), search, cluster), []
    except Problem as problem:
        entries, refusal = Entry.objects.none(), results_of(problem)
    before = request.GET.get("before", "")[:18]
    if before.isdecimal():
        entries = entries.filter(pk__lt=int(before))
    rows = list(entries[: PAGE_SIZE + 1])
    older = rows[-2].pk if len(rows) > PAGE_SIZE else None
    context = {"entries": rows[:PAGE_SIZE], "older": older, "search": search, "results": refusal}
    if cluster:
        return cluster_page(request, "sharing/audit_of_cluster.html", Standing(cluster), **context)
    return render(request, "sharing/audit.html", context)


@require_safe
def export(request: HttpRequest, name: str = "") -> HttpResponseBase:
    cluster, form = cluster_named(request, name) if name else None, request.GET.get("format", "csv")
    try:
        pieces = trail.export(trail.find(person(request), _search(request), cluster), form)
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
