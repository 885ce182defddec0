"""Finds applied address plans, and refuses an edit if the plan has changed since it began."""

from django.db.models import QuerySet

from cluster.models.network import AddressPlan
from cluster.models.nodes import Cluster
from tasks import edits


def plan_values(cluster: Cluster) -> dict[str, object]:
    """Return the values that an edited address plan replaces."""
    plan = cluster.plan()
    if not plan:
        return {}
    return {
        "MTU": plan.mtu,
        **{str(half): str(address) for half, address in plan.addresses.items()},
    }


def require_plan_unchanged(cluster: Cluster, based_on: str | None) -> None:
    """Raise if the plan has changed since the edit began, which would undo that change."""
    if not based_on:
        return
    current = plan_values(cluster)
    if based_on != edits.version(current):
        jobs = cluster.jobs.filter(kind__in=("apply", "rollback"))
        last = jobs.select_related("started_by").first()
        who = (last and last.started_by) or "Somebody"
        summary = f"{who} changed the address plan after you opened it."
        raise edits.Conflict(summary, current, edits.version(current))


def history(cluster: Cluster) -> QuerySet[AddressPlan]:
    """Return the applied plans, newest first."""
    return cluster.address_plans.order_by("-pk")


def last_change(cluster: Cluster) -> AddressPlan | None:
    """Return the last plan that changed something."""
    return history(cluster).exclude(change="").first()


def undoable(cluster: Cluster) -> AddressPlan | None:
    """Return the last plan that changed something, unless it is rolled back or its nodes left."""
    last = last_change(cluster)
    return last if last and not last.rolled_back_at and last.changed_nodes_in_cluster() else None
