"""Repairs with their previews, and accepted warnings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from cluster.validation.checks.repairs import SETTINGS
from tasks.maintenance.kinds.repair import Repair, RepairPreview
from tasks.validation import acceptances
from web.core import forms
from web.core.views import (
    action,
    cluster_named,
    cluster_page,
    go,
    page,
    paged,
    person,
    start_job,
    stay,
)
from web.monitoring.cluster_status import ClusterStatus


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster_status = ClusterStatus(cluster_named(request, name))
    mendable = [result for result in cluster_status.results if result.repair in SETTINGS]
    rows = paged(request, cluster_status.cluster.acceptances.order_by("state", "-pk"))
    return cluster_page(
        request,
        "maintenance/repairs/index.html",
        cluster_status,
        mendable=mendable,
        acceptances=rows,
    )


@action
def preview(request: HttpRequest, name: str) -> HttpResponse:
    params = forms.job_params(RepairPreview.kind, request.POST)
    return go(request, "repair", name, start_job(request, cluster_named(request, name), params).pk)


@page
def detail(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    shown = get_object_or_404(cluster.jobs, pk=pk, kind=RepairPreview.kind)
    made = Repair.last_try(shown)
    setting = SETTINGS[shown.params["setting"]]
    context = {"preview": shown, "made": made, "job": made or shown, "setting": setting}
    return cluster_page(
        request, "maintenance/repairs/detail.html", ClusterStatus(cluster), **context
    )


@action
def accept(request: HttpRequest, name: str) -> HttpResponse:
    finding, reason, summary = (
        request.POST.get(field, "") for field in ("finding", "reason", "summary")
    )
    acceptances.accept(person(request), cluster_named(request, name), finding, reason, summary)
    return stay(request, "cluster", name)


@action
def revoke(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    acceptances.revoke(
        person(request), get_object_or_404(cluster_named(request, name).acceptances, pk=pk)
    )
    return stay(request, "repairs", name)


of_cluster = [
    path("repairs", index, name="repairs"),
    path("preview-repair", preview, name="repair-preview"),
    path("repairs/<int:pk>", detail, name="repair"),
    path("accept", accept, name="accept"),
    path("acceptances/<int:pk>/revoke", revoke, name="acceptance-revoke"),
]
of_panel: list[URLPattern] = []
