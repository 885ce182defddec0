"""Clusters, their nodes, cables and address plan. What touches a node is a job instead."""

from django.http import HttpRequest
from ninja import Query, Router, Status

from cluster import access
from cluster.models.network import AddressPlan, current_address_plan
from cluster.network import ports
from cluster.network.cabling.advice import advise
from cluster.validation.history.speeds import readings_for
from tasks import edits
from tasks.network import applied_plans, cable_edits, growth
from tasks.nodes import inventory
from web.core.api import answers, lookup, shapes
from web.core.api.paging import LongPage, Page
from web.core.api.shapes import BasedOn, Body, Json, Override
from web.monitoring.cluster_status import ClusterStatus
from web.network.picture import marks

router = Router(tags=["clusters"])


class ClusterEdit(Body):
    description: str
    based_on: BasedOn = None


class NewCluster(Body):
    name: str
    description: str = ""


class NodeEdit(Body):
    """What is left out stays as it is. An empty password forgets the stored one."""

    address: str | None = None
    port: int | None = None
    user: str | None = None
    password: str | None = None
    based_on: BasedOn = None
    override: Override = ""


class HostKey(Body):
    fingerprint: str


class NewCable(Body):
    ends: tuple[str, str]
    override: Override = ""


@router.get("/clusters", response=answers.list_of("clusters", answers.Cluster))
def list_clusters(request: HttpRequest, page: Query[LongPage]) -> Json:
    """Those in which you have a role, by name."""
    return page.of("clusters", access.clusters_of(request.user), shapes.cluster, by="name")


@router.post("/clusters", response={201: answers.Cluster})
def create_cluster(request: HttpRequest, body: NewCluster) -> Status[Json]:
    return Status(
        201, shapes.cluster(inventory.create_cluster(request.user, body.name, body.description))
    )


@router.get("/clusters/{cluster}", response=answers.Cluster)
def get_cluster(request: HttpRequest, cluster: str) -> Json:
    return shapes.cluster(lookup.cluster(request, cluster))


@router.patch("/clusters/{cluster}", response=answers.Cluster)
def describe_cluster(request: HttpRequest, cluster: str, body: ClusterEdit) -> Json:
    inventory.describe_cluster(
        request.user, lookup.cluster(request, cluster), body.description, body.based_on
    )
    return get_cluster(request, cluster)


@router.delete("/clusters/{cluster}", response={204: None})
def delete_cluster(request: HttpRequest, cluster: str, override: str = "") -> None:
    inventory.delete_cluster(request.user, lookup.cluster(request, cluster), override)


@router.get("/clusters/{cluster}/setup", response=answers.SetUp)
def get_progress(request: HttpRequest, cluster: str) -> Json:
    """How far the cluster has come from bare cables to a served model, and what is plugged in."""
    cluster_status = ClusterStatus(lookup.cluster(request, cluster), request.user)
    seen, dark = (
        cluster_status.cluster.seen_wiring(),
        ports.dark_ends(growth.port_states(cluster_status.cluster)),
    )
    return {
        "steps": [{"name": step.name, "done": step.ticked} for step in cluster_status.steps],
        "next_step": cluster_status.next_step.name,
        "seen": seen.to_json() if seen else None,
        "advice": [result.to_json() for result in advise(seen, dark)] if seen else [],
        "pending_preview": cluster_status.pending and cluster_status.pending.pk,
    }


@router.get(
    "/clusters/{cluster}/nodes", response=answers.list_of("nodes", answers.Node, paged=False)
)
def list_nodes(request: HttpRequest, cluster: str) -> Json:
    return {"nodes": [shapes.node(row) for row in lookup.cluster(request, cluster).nodes.all()]}


@router.get("/clusters/{cluster}/nodes/{node}", response=answers.Node)
def get_node(request: HttpRequest, cluster: str, node: str) -> Json:
    return shapes.node(lookup.node(request, cluster, node))


@router.patch("/clusters/{cluster}/nodes/{node}", response=answers.Node)
def edit_node(request: HttpRequest, cluster: str, node: str, body: NodeEdit) -> Json:
    row = lookup.node(request, cluster, node)
    inventory.edit_node(
        request.user,
        row,
        body.address,
        body.port,
        body.user,
        body.password,
        body.based_on,
        body.override,
    )
    return get_node(request, cluster, node)


@router.post("/clusters/{cluster}/nodes/{node}/host-key", response=answers.Node)
def accept_host_key(request: HttpRequest, cluster: str, node: str, body: HostKey) -> Json:
    inventory.accept_host_key(request.user, lookup.node(request, cluster, node), body.fingerprint)
    return get_node(request, cluster, node)


@router.get(
    "/clusters/{cluster}/cables", response=answers.list_of("cables", answers.Cable, paged=False)
)
def list_cables(request: HttpRequest, cluster: str) -> Json:
    return {"cables": shapes.cables(lookup.cluster(request, cluster))}


@router.post(
    "/clusters/{cluster}/cables",
    response={201: answers.list_of("cables", answers.Cable, paged=False)},
)
def add_cable(request: HttpRequest, cluster: str, body: NewCable) -> Status[Json]:
    """Answers with all of the cluster's cables."""
    cable_edits.add_cable(request.user, lookup.cluster(request, cluster), *body.ends, body.override)
    return Status(201, list_cables(request, cluster))


@router.get("/clusters/{cluster}/cables/{cable}", response=answers.CableState)
def get_cable(request: HttpRequest, cluster: str, cable: int) -> Json:
    """With what the last validation found of it."""
    cluster_status = ClusterStatus(lookup.cluster(request, cluster))
    row = lookup.numbered(cluster_status.cluster.cables.all(), "cable", cable)
    wired = row.as_wiring()
    return shapes.cable(row) | {
        "state": cluster_status.marks[wired].state,
        "gbps": cluster_status.marks[wired].gbps,
        "results": [
            result.to_json() for result in marks.results_for(wired, cluster_status.results)
        ],
        "readings": readings_for(wired, cluster_status.readings),
    }


@router.delete("/clusters/{cluster}/cables/{cable}", response={204: None})
def remove_cable(request: HttpRequest, cluster: str, cable: int, override: str = "") -> None:
    row = lookup.numbered(lookup.cluster(request, cluster).cables.all(), "cable", cable)
    cable_edits.remove_cable(request.user, row, override)


def _applied(row: AddressPlan) -> Json:
    return {name: getattr(row, name) for name in answers.AppliedPlan.model_fields}


@router.get("/clusters/{cluster}/plans", response=answers.list_of("plans", answers.AppliedPlan))
def list_address_plans(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """Newest first, with those that were rolled back."""
    return page.of("plans", lookup.cluster(request, cluster).address_plans.all(), _applied)


@router.get("/clusters/{cluster}/plan", response=answers.AddressPlan)
def get_address_plan(request: HttpRequest, cluster: str) -> Json:
    """To change it, start an `apply` job with the source `edited`."""
    row = lookup.cluster(request, cluster)
    stored, undoable = current_address_plan(row), applied_plans.undoable(row)
    return {
        "plan": stored and stored.plan,
        "version": edits.version(applied_plans.plan_values(row)),
        "applied_at": stored and stored.applied_at,
        "rollback": undoable
        and {"applied_at": undoable.applied_at, "nodes": undoable.changed_members()},
    }
