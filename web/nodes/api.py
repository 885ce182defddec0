"""The API for clusters and their nodes. What touches a node is a job instead."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status

from cluster import access
from cluster.models import nodes
from cluster.models.jobs import summarised, under_way
from cluster.network import ports
from cluster.network.cabling.advice import advise
from cluster.nodes.fingerprints import fingerprint
from tasks import edits
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network import growth
from tasks.nodes import inventory
from web.core.api import lookup
from web.core.api.paging import LongPage
from web.core.api.schemas import BasedOn, Body, Finding, Json, Override, Version, list_of
from web.jobs.schemas import JobSummary
from web.network.schemas import Cable
from web.serving.schemas import Deployment, FoundModel, Outage

router = Router(tags=["clusters"])


class Node(Schema):
    name: str
    number: int
    address: str
    port: int
    user: str
    profile: Json = Field(description="Brand, OS, kernel and the like, as last seen.")
    seen_at: datetime | None
    has_password: bool
    sudo_asks: bool = Field(description="Whether sudo wanted a password when it was last run.")
    version: Version
    fingerprint: str
    offered_fingerprint: str | None = Field(
        description="That of a changed host key which nobody has accepted yet."
    )

    @staticmethod
    def resolve_has_password(node: nodes.Node) -> bool:
        return bool(node.sealed_password)

    @staticmethod
    def resolve_version(node: nodes.Node) -> str:
        return edits.version(inventory.node_values(node))

    @staticmethod
    def resolve_fingerprint(node: nodes.Node) -> str:
        return fingerprint(node.host_key)

    @staticmethod
    def resolve_offered_fingerprint(node: nodes.Node) -> str | None:
        return fingerprint(node.offered_host_key) if node.offered_host_key else None


class Validation(Schema):
    job: int
    verdict: str
    at: datetime | None
    out_of_date: bool


class Cluster(Schema):
    # It is read from a `ClusterStatus`.
    name: str = Field(validation_alias="cluster.name")
    description: str = Field(validation_alias="cluster.description")
    simulated: bool = Field(validation_alias="cluster.simulated")
    created_at: datetime = Field(validation_alias="cluster.created_at")
    changed_at: datetime = Field(validation_alias="cluster.changed_at")
    version: Version
    nodes: list[Node] = Field(validation_alias="cluster.nodes.all")
    cables: list[Cable] = Field(validation_alias="cluster.cable_rows")
    validation: Validation | None
    deployments: list[Deployment] = Field(
        validation_alias="running", description="Those that have not ended."
    )
    found: list[FoundModel] = Field(
        validation_alias="strangers",
        description="The models that something else started, and that nobody has adopted.",
    )
    outages: list[Outage] = Field(description="The models that should be serving and are not.")
    active_jobs: list[JobSummary]

    @staticmethod
    def resolve_version(status: ClusterStatus) -> str:
        return edits.version(inventory.cluster_values(status.cluster))

    @staticmethod
    def resolve_validation(status: ClusterStatus) -> Json | None:
        job = status.validation
        if job is None:
            return None
        outdated = status.out_of_date
        return {"job": job.pk, "verdict": job.verdict, "at": job.ended_at, "out_of_date": outdated}

    @staticmethod
    def resolve_outages(status: ClusterStatus) -> list[Json]:
        return [outage.to_json() for outage in status.outages]

    @staticmethod
    def resolve_active_jobs(status: ClusterStatus) -> Any:
        return summarised(under_way([status.cluster]))


class SetUp(Schema):
    steps: list[Json] = Field(description="Each has `name` and `done`.")
    next_step: str
    seen: Json | None = Field(description="The cables that discovery last found.")
    advice: list[Finding]
    pending_preview: int | None = Field(
        description="The caller's `preview` job that is ready to be applied."
    )


class NewCluster(Body):
    name: str
    description: str = ""


class ClusterEdit(Body):
    description: str
    based_on: BasedOn = None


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


@router.get("/clusters", response=list_of("clusters", Cluster))
def list_clusters(request: HttpRequest, page: Query[LongPage]) -> Json:
    """List the clusters in which you have a role, by name."""
    return page.of("clusters", access.clusters_of(request.user), "name", ClusterStatus)


@router.post("/clusters", response={201: Cluster})
def create_cluster(request: HttpRequest, body: NewCluster) -> Status[ClusterStatus]:
    cluster = inventory.create_cluster(request.user, body.name, body.description)
    return Status(201, ClusterStatus(cluster))


@router.get("/clusters/{cluster}", response=Cluster)
def get_cluster(request: HttpRequest, cluster: str) -> ClusterStatus:
    return ClusterStatus(lookup.cluster(request, cluster))


@router.patch("/clusters/{cluster}", response=Cluster)
def describe_cluster(request: HttpRequest, cluster: str, body: ClusterEdit) -> ClusterStatus:
    row = lookup.cluster(request, cluster)
    inventory.describe_cluster(request.user, row, body.description, body.based_on)
    return get_cluster(request, cluster)


@router.delete("/clusters/{cluster}", response={204: None})
def delete_cluster(request: HttpRequest, cluster: str, override: str = "") -> None:
    inventory.delete_cluster(request.user, lookup.cluster(request, cluster), override)


@router.get("/clusters/{cluster}/setup", response=SetUp)
def get_progress(request: HttpRequest, cluster: str) -> Json:
    """Say how far the cluster's set-up has come, and what is plugged in."""
    status = ClusterStatus(lookup.cluster(request, cluster), request.user)
    seen = status.cluster.seen_wiring()
    unlinked = ports.cabled_without_link(growth.port_states(status.cluster))
    return {
        "steps": [{"name": step.name, "done": step.ticked} for step in status.steps],
        "next_step": status.next_step.name,
        "seen": seen.to_json() if seen else None,
        "advice": [result.to_json() for result in advise(seen, unlinked)] if seen else [],
        "pending_preview": status.network.pending and status.network.pending.pk,
    }


@router.get("/clusters/{cluster}/nodes", response=list_of("nodes", Node, paged=False))
def list_nodes(request: HttpRequest, cluster: str) -> Json:
    return {"nodes": lookup.cluster(request, cluster).nodes.all()}


@router.get("/clusters/{cluster}/nodes/{node}", response=Node)
def get_node(request: HttpRequest, cluster: str, node: str) -> nodes.Node:
    return lookup.node(request, cluster, node)


@router.patch("/clusters/{cluster}/nodes/{node}", response=Node)
def edit_node(request: HttpRequest, cluster: str, node: str, body: NodeEdit) -> nodes.Node:
    row = get_node(request, cluster, node)
    login = (body.address, body.port, body.user, body.password)
    inventory.edit_node(request.user, row, *login, body.based_on, body.override)
    return get_node(request, cluster, node)


@router.post("/clusters/{cluster}/nodes/{node}/host-key", response=Node)
def accept_host_key(request: HttpRequest, cluster: str, node: str, body: HostKey) -> nodes.Node:
    inventory.accept_host_key(request.user, get_node(request, cluster, node), body.fingerprint)
    return get_node(request, cluster, node)
