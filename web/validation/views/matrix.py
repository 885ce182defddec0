"""The bandwidth matrix, its counters, and the change to PFC and ECN."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from cluster.models.jobs import FULL, Job
from cluster.nodes.facts.network.congestion import COUNTERS
from cluster.validation.reports import matrix
from tasks.network.kinds.lossless import Lossless, LosslessPreview
from web.core import forms
from web.core.views import action, cluster_named, cluster_page, go, page, start_job
from web.monitoring.cluster_status import ClusterStatus


def _counted(rows: list[matrix.Row]) -> list[matrix.Row]:
    return [row | {"cells": matrix.counter_cells(row)} for row in rows]


def _figures(job: Job) -> dict[str, Any]:
    flows, loads, ports = (job.output.get(key, []) for key in matrix.KEYS)
    return {
        "map": matrix.heat_map(flows, ports),
        "flows": _counted(flows),
        "loads": [load | {"flows": _counted(load["flows"])} for load in loads],
        "ports": _counted(ports),
        "problems": matrix.problems(job.as_results()),
    }


def _fruitless(cluster_status: ClusterStatus) -> Job | None:
    """The last attempt, if it measured nothing: its findings say why."""
    last = cluster_status.cluster.jobs.filter(FULL, kind="validate").first()
    return last if last != cluster_status.measurement else None


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    """The last measurement or, with `?job=`, an earlier one."""
    cluster_status, number = ClusterStatus(cluster_named(request, name)), request.GET.get("job", "")
    runs = cluster_status.cluster.jobs.filter(kind="validate")
    shown = (
        get_object_or_404(runs, pk=number)
        if number.isdecimal() and len(number) < 10
        else cluster_status.measurement
    )
    context = {
        "shown": shown,
        "outdated": shown and cluster_status.predates_change(shown),
        "shades": matrix.SHADES,
        "job": cluster_status.validating or _fruitless(cluster_status),
        "counters": COUNTERS,
        "switched": any(cable.switch for cable in cluster_status.wiring.cables),
        "agreement": [
            result for result in cluster_status.results if result.check == "lossless.agree"
        ],
    }
    return cluster_page(
        request,
        "validation/bandwidth/index.html",
        cluster_status,
        **context,
        **_figures(shown) if shown else {},
    )


@action
def preview(request: HttpRequest, name: str) -> HttpResponse:
    params = forms.job_params(LosslessPreview.kind, request.POST)
    return go(
        request, "lossless", name, start_job(request, cluster_named(request, name), params).pk
    )


@page
def change(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    shown = get_object_or_404(cluster.jobs, pk=pk, kind=LosslessPreview.kind)
    made = Lossless.last_try(shown)
    return cluster_page(
        request,
        "validation/bandwidth/lossless.html",
        ClusterStatus(cluster),
        preview=shown,
        made=made,
        job=made or shown,
    )


of_cluster: list[URLPattern] = [
    path("bandwidth", index, name="bandwidth"),
    path("preview-lossless", preview, name="lossless-preview"),
    path("lossless/<int:pk>", change, name="lossless"),
]
of_panel: list[URLPattern] = []
