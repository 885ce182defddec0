"""Says which models wait to be loaded by a request, and lets a stop call that off."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet

from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment


def waiting_for_requests() -> list[Deployment]:
    """Return the last deployment of each recipe that is not running, but loads on request."""
    return list(unloaded().select_related("health", "cluster"))


def unloaded() -> QuerySet[Deployment]:
    """Return those deployments as a query."""
    copies = Deployment.objects.filter(cluster=OuterRef("cluster"), recipe=OuterRef("recipe"))
    superseded = copies.filter(standby=True, pk__gt=OuterRef("pk"))
    live = copies.filter(state__in=LIVE)
    # Ordered by id, SQLite would walk all deployments.
    rows = Deployment.objects.filter(standby=True).order_by("cluster")
    return rows.exclude(Exists(live)).exclude(Exists(superseded))


def call_off(
    cluster: Cluster, recipe: str, nodes: Collection[str], number: int | None
) -> list[Deployment]:
    """Keep requests from loading the recipe on these nodes. Return the copies concerned."""
    waiting = cluster.deployments.filter(standby=True, recipe__iexact=recipe)
    meant = [copy for copy in waiting if number in (None, copy.pk) and copy.is_on_any(nodes)]
    if meant:
        waiting.update(standby=False)
    return meant
