"""Puts faults into the demo's units, and takes them out. No job, check or other page knows of this."""

from typing import TYPE_CHECKING

from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from cluster import access
from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks import pubsub
from web.core.views import action, cluster_named, cluster_page, go, page, person, stay
from web.monitoring.cluster_status import ClusterStatus

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

# The demo is imported late, so that a panel without it never loads it.


def _units(cluster: Cluster) -> list["Unit"]:
    from tasks.demo import showroom

    return showroom.units_of(cluster)


def _chosen(request: HttpRequest, name: str) -> "Unit":
    cluster = cluster_named(request, name)
    access.require(person(request), "operator", cluster)
    for unit in _units(cluster):
        if unit.name == request.POST.get("unit"):
            return unit
    raise Problem(
        "demo.unit", f"{cluster} has no such simulated unit.", "Reload the page, and choose one."
    )


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    if not cluster.simulated:
        return go(request, "cluster", name)
    units = _units(cluster)
    from tasks.demo.faults import FAULTS
    from tasks.demo.routeros.traps import TRAPS
    from tasks.demo.showroom import switches_of

    present = [(unit.name, key, FAULTS[key]) for unit in units for key in list(unit.injected)]
    context = {
        "units": units,
        "faults": FAULTS,
        "present": present,
        "traps": TRAPS if switches_of(units) else {},
    }
    return cluster_page(request, "panel/demo/faults.html", ClusterStatus(cluster), **context)


@action
def spring(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    access.require(person(request), "operator", cluster)
    from tasks.demo import showroom
    from tasks.demo.routeros import traps

    traps.spring(showroom.switches_of(_units(cluster)), request.POST.get("fault", ""))
    return go(
        request, "demo-faults", name, say="The switches have that fault now. Validate to find it."
    )


@action
def inject(request: HttpRequest, name: str) -> HttpResponse:
    unit = _chosen(request, name)
    from tasks.demo import faults

    faults.inject(unit, request.POST.get("fault", ""))
    pubsub.publish()
    return stay(request, "demo-faults", name)


@action
def clear(request: HttpRequest, name: str) -> HttpResponse:
    unit = _chosen(request, name)
    from tasks.demo import faults

    faults.clear(unit, request.POST.get("fault", ""))
    pubsub.publish()
    return stay(request, "demo-faults", name)


of_cluster: list[URLPattern] = [
    path("faults", index, name="demo-faults"),
    path("faults/inject", inject, name="demo-inject"),
    path("faults/clear", clear, name="demo-clear"),
    path("faults/switches", spring, name="demo-switch-fault"),
]
of_panel: list[URLPattern] = []
