"""Faults in the demo's units. The demo is imported late, so that a panel without it never loads it."""

from typing import TYPE_CHECKING

from django.http import HttpRequest
from ninja import Router

from cluster import access
from cluster.models.nodes import Cluster
from cluster.results import Problem
from tasks import pubsub
from web.core.api import lookup
from web.core.api.schemas import Json

if TYPE_CHECKING:
    from tasks.demo.unit import Unit

router = Router(tags=["demo"])


def _units(cluster: Cluster) -> list["Unit"]:
    if not cluster.simulated:
        raise Problem(
            "demo.cluster",
            f"{cluster} is not simulated.",
            "`patchbay up --demo` adds clusters that are.",
        )
    from tasks.demo import showroom

    return showroom.units_of(cluster)


def _chosen(request: HttpRequest, cluster: str, name: str) -> "Unit":
    row = lookup.cluster(request, cluster)
    access.require(request.user, "operator", row)
    unit = next((unit for unit in _units(row) if unit.name == name), None)
    if unit:
        return unit
    raise Problem("demo.unit", f"{row} has no such simulated unit.", "Name one of its nodes.")


@router.get("/clusters/{cluster}/faults")
def list_faults(request: HttpRequest, cluster: str) -> Json:
    """`faults` has the title of each that can be put in; `units` has those that each unit has now."""
    units = _units(lookup.cluster(request, cluster))
    from tasks.demo.faults import FAULTS

    titles = {name: fault.title for name, fault in FAULTS.items()}
    return {"faults": titles, "units": {unit.name: list(unit.injected) for unit in units}}


@router.put("/clusters/{cluster}/faults/{node}/{fault}")
def inject_fault(request: HttpRequest, cluster: str, node: str, fault: str) -> Json:
    unit = _chosen(request, cluster, node)
    from tasks.demo import faults

    faults.inject(unit, fault)
    pubsub.publish()
    return list_faults(request, cluster)


@router.delete("/clusters/{cluster}/faults/{node}/{fault}", response={204: None})
def clear_fault(request: HttpRequest, cluster: str, node: str, fault: str) -> None:
    unit = _chosen(request, cluster, node)
    from tasks.demo import faults

    faults.clear(unit, fault)
    pubsub.publish()


@router.put("/clusters/{cluster}/switch-faults/{fault}", response={204: None}, tags=["demo"])
def inject_switch_fault(request: HttpRequest, cluster: str, fault: str) -> None:
    """Misconfigures the demo's simulated switches, until `switch_apply` mends them."""
    access.require(request.user, "operator", row := lookup.cluster(request, cluster))
    from tasks.demo import showroom  # late, so that a panel without the demo never loads it
    from tasks.demo.routeros import traps

    traps.spring(showroom.switches_of(showroom.units_of(row)), fault)
