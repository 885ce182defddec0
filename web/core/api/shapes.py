"""The JSON of each stored thing. Fields are listed one by one, so that no secret slips out with a new column."""

from typing import Annotated, Any

from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from cluster import access
from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cable, Cluster, Node
from cluster.models.recipes import Recipe
from cluster.models.serving import Deployment
from cluster.nodes.fingerprints import fingerprint
from tasks import edits
from tasks.jobs import registry
from tasks.nodes import inventory
from tasks.serving import chats
from web.monitoring.cluster_status import ClusterStatus

Json = dict[str, Any]
BasedOn = Annotated[
    str | None, Field(description="The `version` that you read. If it has changed since, 409.")
]
Override = Annotated[
    str, Field(description="An admin's reason for going ahead on nodes that others hold.")
]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


def fields_of(row: object, *names: str) -> Json:
    return {name: getattr(row, name) for name in names}


def cluster(row: Cluster) -> Json:
    cluster_status = ClusterStatus(row)
    last = cluster_status.validation
    validation = last and {
        "job": last.pk,
        "verdict": last.verdict,
        "at": last.ended_at,
        "out_of_date": cluster_status.out_of_date,
    }
    return fields_of(row, "name", "description", "simulated", "created_at", "changed_at") | {
        "version": edits.version(inventory.cluster_values(row)),
        "nodes": [node(each) for each in row.nodes.all()],
        "cables": cables(row),
        "validation": validation,
        "deployments": [deployment(each) for each in cluster_status.running],
        "outages": [outage.to_json() for outage in cluster_status.outages],
        "active_jobs": [job_summary(each) for each in summarised(under_way([row]))],
    }


def node(row: Node) -> Json:
    return fields_of(
        row, "name", "number", "address", "port", "user", "profile", "seen_at", "sudo_asks"
    ) | {
        "version": edits.version(inventory.node_values(row)),
        "has_password": bool(row.sealed_password),
        "fingerprint": fingerprint(row.host_key),
        "offered_fingerprint": fingerprint(row.offered_host_key) if row.offered_host_key else None,
    }


def cables(row: Cluster) -> list[Json]:
    return [cable(each) for each in row.cables.order_by("pk").prefetch_related("plugs__node")]


def cable(row: Cable) -> Json:
    return {"id": row.pk, "ends": row.as_wiring().to_json()}


def recipe(row: Recipe) -> Json:
    return fields_of(row, "name", "approved", "saved_at") | {
        "saved_by": row.saved_by and row.saved_by.username
    }


def deployment(row: Deployment) -> Json:
    fields = fields_of(row, "id", "recipe", "model", "endpoint", "ranks", "created_at", "ended_at")
    health = getattr(row, "health", None)
    fields |= {"state": row.condition, "trouble": health.trouble if health else ""}
    return fields | {
        "cluster": row.cluster.name,
        "job": row.job_id,
        "owner": row.owner and row.owner.username,
    }


def summarised(rows: QuerySet[Job]) -> QuerySet[Job]:
    """With what `job_summary` reads, and without the large columns."""
    return rows.select_related("cluster", "started_by").defer(
        "params", "results", "output", "cluster__seen"
    )


def job_summary(row: Job) -> Json:
    fields = fields_of(
        row,
        "id",
        "kind",
        "title",
        "state",
        "cancel_requested",
        "created_at",
        "started_at",
        "ended_at",
    )
    started_by = row.started_by and row.started_by.username
    return fields | {
        "cluster": row.cluster.name,
        "started_by": started_by,
        "verdict": row.verdict or None,
    }


def job(row: Job, reader: access.Person | None = None) -> Json:
    """A chat's message and answer are added for the reader who asked."""
    found = registry.remedy_for(row)
    remedy = found and {
        "label": found.label,
        "kind": found.params.kind,
        "params": found.params.model_dump(mode="json"),
    }
    shape = job_summary(row) | fields_of(row, "params", "results", "output") | {"remedy": remedy}
    if reader and (said := chats.read(reader, row)):
        shape["params"] = row.params | {"message": said.message}
        if row.state in (Job.State.PASSED, Job.State.FAILED):
            shape["output"] = row.output | {
                "answer" if row.state == Job.State.PASSED else "error": said.answer
            }
    return shape
