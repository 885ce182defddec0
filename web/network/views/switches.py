"""The Switches page, with each switch's ports and login, and the page of a previewed change."""

from contextlib import suppress
from itertools import count

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.jobs import Job
from cluster.models.network import Switch
from cluster.models.nodes import Cluster
from cluster.network.switches.checklist import checklist
from cluster.network.switches.switching import MODELS
from cluster.network.wiring import all_ports
from cluster.results import Problem, Result
from tasks.jobs import dispatch
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import switches
from tasks.network.kinds.switch_apply import SwitchApply, SwitchPreview
from web.core import downloads
from web.core.forms import based_on, fields, override
from web.core.views import Context, cluster_action, cluster_named, cluster_page, go, page, stay
from web.jobs import previews

preview = previews.start_view(SwitchApply, "switch-change")


def _connection(request: HttpRequest) -> switches.Connection:
    address, user, password = fields(request, "address", "user", "password")
    return switches.Connection(address, user, password or None)


def _read_soon(request: HttpRequest, switch: Switch) -> None:
    """Start reading the switch, so that its certificate or ports show without another click."""
    if switch.address:
        with suppress(Problem):
            dispatch.start(request.user, switch.cluster, SwitchPreview())


def _findings(job: Job) -> list[Result]:
    return [Result.from_json(finding) for finding in SwitchApply.output_of(job).findings]


def _download(name: str, text: str) -> HttpResponse:
    return downloads.whole(f"{name}.rsc", "text/plain; charset=utf-8", text)


@cluster_page("network/switches/index.html")
def index(request: HttpRequest, status: ClusterStatus) -> Context:
    switching = status.cluster.switching()
    rows = list(status.cluster.switches.all())
    last = status.latest(SwitchPreview.kind, SwitchApply.kind)
    validated_since = last and status.validation and status.validation.pk > last.pk
    newer_results = status.results if validated_since else []
    names = (f"switch{number}" for number in count(1))
    return {
        "flagged": [r for r in newer_results if r.repair == "switch" and r.status == "fail"],
        "switches": [switches.describe(row, switching) for row in rows],
        "managed": any(row.address for row in rows),
        "models": MODELS,
        "ends": all_ports(status.wiring.nodes),
        "checklist": checklist(switching, ""),
        "next_name": next(name for name in names if name not in map(str, rows)),
        "has_room": len(rows) < switches.MAX_SWITCHES,
        "last": last,
        "found": _findings(last) if last else [],
    }


@cluster_action
def add(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    name, model, fingerprint = fields(request, "name", "model", "fingerprint")
    added = switches.add(request.user, cluster, name, model, _connection(request), fingerprint)
    _read_soon(request, added)
    return go(request, "switches", cluster, say=f"{added} is added.")


@cluster_action
def edit(request: HttpRequest, cluster: Cluster, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster.switches, name=switch)
    model = request.POST.get("model", "")
    switches.edit(request.user, row, model, _connection(request), based_on(request))
    _read_soon(request, row)
    return go(request, "switches", cluster, say=f"{row} is saved.")


@cluster_action
def accept_certificate(request: HttpRequest, cluster: Cluster, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster.switches, name=switch)
    switches.accept_certificate(request.user, row, request.POST.get("fingerprint", ""))
    _read_soon(request, row)
    return stay(request, "switches", cluster)


@cluster_action
def remove(request: HttpRequest, cluster: Cluster, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster.switches, name=switch)
    switches.remove(request.user, row, override(request))
    message = f"{switch} is removed. Its settings stay as they are."
    return go(request, "switches", cluster, say=message)


@cluster_action
def plug(request: HttpRequest, cluster: Cluster, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster.switches, name=switch)
    switches.plug(request.user, row, *fields(request, "port", "far", "override"))
    return stay(request, "switches", cluster)


@cluster_action
def unplug(request: HttpRequest, cluster: Cluster, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster.switches, name=switch)
    switches.unplug(request.user, row, *fields(request, "port", "override"))
    return stay(request, "switches", cluster)


@page
def commands(request: HttpRequest, name: str, switch: str) -> HttpResponse:
    row = get_object_or_404(cluster_named(request, name).switches, name=switch, model="crs812")
    return _download(row.name, switches.commands(row, "lossless" in request.GET))


@cluster_page("network/switches/change.html")
def change(request: HttpRequest, status: ClusterStatus, pk: int) -> Context:
    shown = previews.find(SwitchApply, status.cluster, pk)
    context = previews.context(SwitchApply, shown, SwitchApply.output_of(shown).switch_diffs)
    if context["made"] and context["made"].verdict != "pass":
        context["stage"] = "again"  # the change may have uncovered more faults
    return context | {"found": _findings(shown)}


@page
def change_commands(request: HttpRequest, name: str, pk: int, switch: str) -> HttpResponse:
    shown = previews.find(SwitchApply, cluster_named(request, name), pk)
    for diff in SwitchApply.output_of(shown).switch_diffs:
        if diff["switch"] != switch:
            continue
        if "undo" in request.GET:
            return _download(f"{switch}-undo", diff["undo"])
        return _download(switch, diff["commands"])
    raise Http404
