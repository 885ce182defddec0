"""A cluster's switches: their ports, their logins, and the previewed change."""

from contextlib import suppress

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path

from cluster.models.jobs import last_job
from cluster.models.network import Switch
from cluster.network.switches.checklist import checklist
from cluster.network.switches.switching import MODELS
from cluster.network.wiring import PORTS, End
from cluster.results import Problem, Result
from tasks.jobs import dispatch
from tasks.network import switches
from tasks.network.kinds.switch_apply import SwitchApply, SwitchPreview
from web.core import downloads, forms
from web.core.views import (
    action,
    based_on,
    cluster_named,
    cluster_page,
    go,
    override,
    page,
    person,
    start_job,
    stay,
)
from web.monitoring.cluster_status import ClusterStatus


def _switch(request: HttpRequest, name: str, switch: str) -> Switch:
    return get_object_or_404(cluster_named(request, name).switches, name=switch)


def _connection(request: HttpRequest) -> switches.Connection:
    form = request.POST
    return switches.Connection(
        form.get("address", ""), form.get("user", ""), form.get("password") or None
    )


def _read_soon(request: HttpRequest, switch: Switch) -> None:
    """So that its certificate, or its ports, show without another click."""
    if switch.address:
        with suppress(Problem):
            dispatch.start(person(request), switch.cluster, SwitchPreview())


def _download(name: str, text: str) -> HttpResponse:
    return downloads.whole(f"{name}.rsc", "text/plain; charset=utf-8", text)


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    cluster_status = ClusterStatus(cluster)
    switching, rows = cluster.switching(), list(cluster.switches.all())
    last = last_job(cluster, SwitchPreview.kind, SwitchApply.kind)
    validated_since = last and cluster_status.validation and cluster_status.validation.pk > last.pk
    context = {
        "flagged": [
            r
            for r in cluster_status.results
            if validated_since and r.repair == "switch" and r.status == "fail"
        ],
        "switches": [switches.describe(row, switching) for row in rows],
        "managed": any(row.address for row in rows),
        "models": MODELS,
        "ends": [End(node, port) for node in cluster_status.wiring.nodes for port in PORTS],
        "checklist": checklist(switching, ""),
        "next_name": next(
            f"switch{n}" for n in range(1, len(rows) + 2) if f"switch{n}" not in map(str, rows)
        ),
        "has_room": len(rows) < switches.MAX_SWITCHES,
        "last": last,
        "found": [Result.from_json(one) for one in last.output.get("findings", ())] if last else [],
    }
    return cluster_page(request, "network/switches/index.html", cluster_status, **context)


@action
def add(request: HttpRequest, name: str) -> HttpResponse:
    called, model, fingerprint = (
        request.POST.get(field, "") for field in ("name", "model", "fingerprint")
    )
    made = switches.add(
        person(request),
        cluster_named(request, name),
        called,
        model,
        _connection(request),
        fingerprint,
    )
    _read_soon(request, made)
    return go(request, "switches", name, say=f"{made} is added.")


@action
def edit(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    row = _switch(request, name, switch)
    switches.edit(
        person(request), row, request.POST.get("model", ""), _connection(request), based_on(request)
    )
    _read_soon(request, row)
    return go(request, "switches", name, say=f"{row} is saved.")


@action
def accept_certificate(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    row = _switch(request, name, switch)
    switches.accept_certificate(person(request), row, request.POST.get("fingerprint", ""))
    _read_soon(request, row)
    return stay(request, "switches", name)


@action
def remove(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    switches.remove(person(request), _switch(request, name, switch), override(request))
    return go(request, "switches", name, say=f"{switch} is removed. Its settings stay as they are.")


@action
def plug(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    port, far = (request.POST.get(field, "") for field in ("port", "far"))
    switches.plug(person(request), _switch(request, name, switch), port, far, override(request))
    return stay(request, "switches", name)


@action
def unplug(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    switches.unplug(
        person(request),
        _switch(request, name, switch),
        request.POST.get("port", ""),
        override(request),
    )
    return stay(request, "switches", name)


@page
def commands(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    row = _switch(request, name, switch)
    if row.model != "crs812":
        raise Http404
    return _download(row.name, switches.commands(row, "lossless" in request.GET))


@action
def preview(request: HttpRequest, name: str) -> HttpResponse:
    job = start_job(
        request, cluster_named(request, name), forms.job_params(SwitchPreview.kind, request.POST)
    )
    return go(request, "switch-change", name, job.pk)


@page
def change(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    shown = get_object_or_404(cluster.jobs, pk=pk, kind=SwitchPreview.kind)
    made = SwitchApply.last_try(shown)
    found = [Result.from_json(one) for one in shown.output.get("findings", ())]
    context = {"preview": shown, "made": made, "job": made or shown, "found": found}
    return cluster_page(request, "network/switches/change.html", ClusterStatus(cluster), **context)


@page
def change_commands(request: HttpRequest, name: str, pk: int, switch: str) -> HttpResponse:
    job = get_object_or_404(cluster_named(request, name).jobs, pk=pk, kind=SwitchPreview.kind)
    for diff in job.output.get("switch_diffs", ()):
        if diff["switch"] == switch:
            return (
                _download(f"{switch}-undo", diff["undo"])
                if "undo" in request.GET
                else _download(switch, diff["commands"])
            )
    raise Http404


of_cluster = [
    path("switches", index, name="switches"),
    path("add-switch", add, name="switch-add"),
    path("switches/<switch>/edit", edit, name="switch-edit"),
    path("switches/<switch>/certificate", accept_certificate, name="switch-accept-certificate"),
    path("switches/<switch>/remove", remove, name="switch-remove"),
    path("switches/<switch>/plug", plug, name="switch-plug"),
    path("switches/<switch>/unplug", unplug, name="switch-unplug"),
    path("switches/<switch>/commands", commands, name="switch-commands"),
    path("preview-switches", preview, name="switch-preview"),
    path("switch-changes/<int:pk>", change, name="switch-change"),
    path("switch-changes/<int:pk>/<switch>", change_commands, name="switch-change-commands"),
]
of_panel: list[URLPattern] = []
