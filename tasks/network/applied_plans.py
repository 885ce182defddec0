"""Queries about the address plans that were applied."""

from cluster.models.network import AddressPlan
from cluster.models.nodes import Cluster
from tasks import edits


def plan_values(cluster: Cluster) -> dict[str, object]:
    """What an edited address plan replaces."""
    plan = cluster.plan()
    return (
        {"MTU": plan.mtu, **{str(half): str(address) for half, address in plan.addresses.items()}}
        if plan
        else {}
    )


def require_plan_unchanged(cluster: Cluster, based_on: str | None) -> None:
    """An edited plan names every address, so one begun before another's apply would undo that."""
    if based_on and based_on != edits.version(current := plan_values(cluster)):
        last = (
            cluster.jobs.filter(kind__in=("apply", "rollback")).select_related("started_by").first()
        )
        summary = (
            f"{(last and last.started_by) or 'Somebody'} changed the address plan after you"
            " opened it."
        )
        raise edits.Conflict(summary, current, edits.version(current))


def undoable(cluster: Cluster) -> AddressPlan | None:
    """The last apply that changed something, unless it has been rolled back or all its nodes have left."""
    last = cluster.address_plans.exclude(change="").order_by("-pk").first()
    return last if last and not last.rolled_back_at and last.changed_members() else None
