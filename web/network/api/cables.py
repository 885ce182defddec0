"""The API for a cluster's cables and address plans, and for what growing it would take."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from cluster.models import nodes
from cluster.models.network import current_address_plan
from cluster.validation import cable_marks
from cluster.validation.history.speeds import readings_for
from tasks import edits
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import applied_plans, cable_edits, growth
from web.core.api import lookup
from web.core.api.paging import Page
from web.core.api.schemas import Body, Finding, Json, Override, Version, list_of, with_fields
from web.network.schemas import Cable

router = Router(tags=["network"])
Cables = list_of("cables", Cable, paged=False)


class NewCable(Body):
    ends: tuple[str, str]
    override: Override = ""


class CableState(Cable):
    state: str = Field(description="`pass`, `warn`, `fail`, `unknown`, `unchecked` or `planned`.")
    gbps: float | None = Field(description="The slower direction, as last measured.")
    results: list[Finding]
    readings: list[Json]


class AppliedPlan(Schema):
    id: int
    plan: Json
    changed_nodes: list[str]
    applied_at: datetime
    rolled_back_at: datetime | None


class AddressPlan(Schema):
    plan: Json | None
    version: Version
    applied_at: datetime | None
    rollback: Json | None = Field(
        description="What a `rollback` job would undo: `applied_at` and `nodes`."
    )


@router.get("/clusters/{cluster}/cables", response=Cables)
def list_cables(request: HttpRequest, cluster: str) -> Json:
    return {"cables": lookup.cluster(request, cluster).cable_rows()}


@router.post("/clusters/{cluster}/cables", response={201: Cables})
def add_cable(request: HttpRequest, cluster: str, body: NewCable) -> Status[Json]:
    """Record a cable. The answer lists all of the cluster's cables."""
    cable_edits.add_cable(request.user, lookup.cluster(request, cluster), *body.ends, body.override)
    return Status(201, list_cables(request, cluster))


@router.get("/clusters/{cluster}/cables/{cable}", response=CableState)
def get_cable(request: HttpRequest, cluster: str, cable: int) -> nodes.Cable:
    """Get a cable, with what the last validation found of it."""
    status = ClusterStatus(lookup.cluster(request, cluster))
    row = lookup.numbered(status.cluster.cables.all(), "cable", cable)
    wired = row.as_wiring()
    return with_fields(
        row,
        state=status.marks[wired].state,
        gbps=status.marks[wired].gbps,
        results=[result.to_json() for result in cable_marks.results_for(wired, status.results)],
        readings=readings_for(wired, status.readings),
    )


@router.delete("/clusters/{cluster}/cables/{cable}", response={204: None})
def remove_cable(request: HttpRequest, cluster: str, cable: int, override: str = "") -> None:
    row = lookup.numbered(lookup.cluster(request, cluster).cables.all(), "cable", cable)
    cable_edits.remove_cable(request.user, row, override)


@router.get("/clusters/{cluster}/plans", response=list_of("plans", AppliedPlan))
def list_address_plans(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """List the applied plans, newest first, with those that were rolled back."""
    return page.of("plans", lookup.cluster(request, cluster).address_plans.all())


@router.get("/clusters/{cluster}/plan", response=AddressPlan)
def get_address_plan(request: HttpRequest, cluster: str) -> Json:
    """Get the current address plan. To change it, start an `apply` job with the source `edited`."""
    row = lookup.cluster(request, cluster)
    current = current_address_plan(row)
    undoable = applied_plans.undoable(row)
    rollback = undoable and {
        "applied_at": undoable.applied_at,
        "nodes": undoable.changed_nodes_in_cluster(),
    }
    return {
        "plan": current and current.plan,
        "version": edits.version(applied_plans.plan_values(row)),
        "applied_at": current and current.applied_at,
        "rollback": rollback,
    }


@router.get("/clusters/{cluster}/growth")
def forecast_growth(request: HttpRequest, cluster: str, more: int = 0, layout: str = "") -> Json:
    """Say which plugs to move, and what becomes of each address, with `more` nodes and a layout."""
    return growth.forecast(lookup.cluster(request, cluster), more, layout).to_json()
