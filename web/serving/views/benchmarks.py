"""Benchmarks: starting one, those stored, and two side by side."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from tasks.serving import benchmarks
from web.core.views import action, cluster_named, cluster_page, go, page, paged, person
from web.monitoring.cluster_status import ClusterStatus

CHOICES = 100


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    runs = paged(request, benchmarks.visible_to(person(request)))
    ready = [deployment for deployment in cluster_status.running if deployment.condition == "ready"]
    return cluster_page(
        request,
        "serving/benchmarks/index.html",
        cluster_status,
        runs=runs,
        ready=ready,
        job=cluster_status.latest("bench"),
    )


@page
def detail(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    """With `?against=`, beside another run."""
    cluster_status, visible = (
        ClusterStatus(cluster_named(request, name)),
        benchmarks.visible_to(person(request)),
    )
    run, against = get_object_or_404(visible, pk=pk), request.GET.get("against", "")
    other = get_object_or_404(visible, pk=against) if against.isdecimal() else None
    both = benchmarks.Comparison(run, other) if other else None
    others = visible.exclude(pk=pk)[:CHOICES]
    return cluster_page(
        request, "serving/benchmarks/detail.html", cluster_status, run=run, both=both, others=others
    )


@action
def delete(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    benchmarks.delete(
        person(request), get_object_or_404(benchmarks.visible_to(person(request)), pk=pk)
    )
    return go(request, "benchmarks", name, say=f"Benchmark {pk} is deleted.")


of_cluster: list[URLPattern] = [
    path("benchmarks", index, name="benchmarks"),
    path("benchmarks/<int:pk>", detail, name="benchmark"),
    path("benchmarks/<int:pk>/delete", delete, name="benchmark-delete"),
]
of_panel: list[URLPattern] = []
