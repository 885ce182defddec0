"""A cluster's runs and what changed between them; its watcher and schedules; the panel's notifications."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from cluster import access
from cluster.models.monitoring import Destination
from cluster.results import Problem
from cluster.validation.history.compare import compare, sentences
from tasks.monitoring import schedules
from tasks.monitoring.watcher_setting import set_watched
from tasks.notifications import destinations
from tasks.validation.history import baselines, queries
from web.core.views import action, cluster_named, cluster_page, go, page, paged, person
from web.monitoring.cluster_status import ClusterStatus


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    runs = queries.listed_runs(cluster_status.cluster)
    return cluster_page(
        request, "validation/history/index.html", cluster_status, runs=paged(request, runs)
    )


@page
def comparison(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    newest = queries.runs(cluster_status.cluster).values_list("pk", flat=True).first()
    chosen = {
        "before": request.GET.get("before", "baseline"),
        "after": request.GET.get("after", str(newest or "")),
    }
    try:
        before, after = (
            baselines.snapshot_of(cluster_status.cluster, run) for run in chosen.values()
        )
    except Problem as problem:
        return cluster_page(
            request,
            "validation/history/compare.html",
            cluster_status,
            chosen=chosen,
            results=[problem.result],
        )
    found = {"changes": sentences(before, after), "rows": compare(before, after)}
    return cluster_page(
        request, "validation/history/compare.html", cluster_status, chosen=chosen, **found
    )


@page
def vitals(request: HttpRequest, name: str) -> HttpResponse:
    """The one card that follows the watcher, so that no whole page has to."""
    cluster_status = ClusterStatus(cluster_named(request, name))
    return cluster_page(
        request, "monitoring/vitals.html", cluster_status, only=request.GET.get("node", "")
    )


@action
def choose_baseline(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    baselines.choose_baseline(
        person(request), get_object_or_404(cluster_named(request, name).jobs, pk=pk)
    )
    return go(request, "history", name, say=f"Run {pk} is the baseline.")


@action
def watch(request: HttpRequest, name: str) -> HttpResponse:
    enabled = request.POST.get("enabled") == "true"
    set_watched(person(request), cluster_named(request, name), enabled)
    return go(
        request, "cluster-settings", name, say=f"The watcher is {'on' if enabled else 'off'}."
    )


@action
def add_schedule(request: HttpRequest, name: str) -> HttpResponse:
    when = (request.POST.get(field, "") for field in ("every", "at", "weekday", "zone"))
    added = schedules.add(
        person(request), cluster_named(request, name), request.POST.get("full") == "true", *when
    )
    return go(request, "cluster-settings", name, say=f"Scheduled: {added}.")


@action
def remove_schedule(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    schedules.remove(
        person(request), get_object_or_404(cluster_named(request, name).schedules, pk=pk)
    )
    return go(request, "cluster-settings", name, say="The schedule is removed.")


@page
def notifications(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "admin")
    rows = Destination.objects.defer("sealed_url").prefetch_related("waiting")
    return render(request, "monitoring/notifications.html", {"destinations": rows})


@action
def add_destination(request: HttpRequest) -> HttpResponse:
    added = destinations.add(
        person(request), request.POST.get("name", ""), request.POST.get("url", "")
    )
    return go(request, "notifications", say=f"{added} is added. Send it a test.")


@action
def try_destination(request: HttpRequest, pk: int) -> HttpResponse:
    destinations.try_out(person(request), destination := _destination(request, pk))
    return go(request, "notifications", say=f"{destination} took the test message.")


@action
def remove_destination(request: HttpRequest, pk: int) -> HttpResponse:
    destinations.remove(person(request), destination := _destination(request, pk))
    return go(request, "notifications", say=f"{destination} is removed.")


def _destination(request: HttpRequest, pk: int) -> Destination:
    access.require(person(request), "admin")
    return get_object_or_404(Destination, pk=pk)


of_cluster = [
    path("history", index, name="history"),
    path("compare", comparison, name="compare"),
    path("vitals", vitals, name="vitals"),
    path("history/<int:pk>/baseline", choose_baseline, name="baseline-choose"),
    path("watcher", watch, name="watcher"),
    path("add-schedule", add_schedule, name="schedule-add"),
    path("schedules/<int:pk>/remove", remove_schedule, name="schedule-remove"),
]
of_panel = [
    path("notifications", notifications, name="notifications"),
    path("add-destination", add_destination, name="destination-add"),
    path("notifications/<int:pk>/test", try_destination, name="destination-test"),
    path("notifications/<int:pk>/remove", remove_destination, name="destination-remove"),
]
