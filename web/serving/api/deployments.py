"""Deployments. Launching, relaunching and stopping are jobs."""

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Query, Router

from cluster import access
from cluster.models.serving import CONDITIONS, LIVE, Deployment, DeploymentHealth
from tasks.recipes import library
from web.core.api import answers, lookup, shapes
from web.core.api.paging import LongPage
from web.core.api.shapes import Json

router = Router(tags=["serving"])


class DeploymentFilter(LongPage):
    cluster: str = ""
    state: answers.DeploymentState | None = None


def _visible(request: HttpRequest) -> QuerySet[Deployment]:
    return Deployment.objects.filter(cluster__in=access.clusters_of(request.user)).select_related(
        "cluster"
    )


@router.get("/deployments", response=answers.list_of("deployments", answers.Deployment))
def list_deployments(request: HttpRequest, only: Query[DeploymentFilter]) -> Json:
    """Newest first, with those that have ended."""
    rows = (
        lookup.cluster(request, only.cluster).deployments.all()
        if only.cluster
        else _visible(request)
    )
    rows = rows.select_related("owner", "health")
    if only.state in CONDITIONS:
        rows = rows.filter(
            pk__in=[one.pk for one in rows.filter(state__in=LIVE) if one.condition == only.state]
        )
    elif only.state:
        rows = rows.filter(state=only.state)
    return only.of("deployments", rows, shapes.deployment)


@router.get("/deployments/{deployment}", response=answers.DeploymentDetail)
def get_deployment(request: HttpRequest, deployment: int) -> Json:
    row = lookup.numbered(_visible(request), "deployment", deployment)
    api_key = row.api_key if access.may(request.user, "operator", row.cluster) else ""
    health = DeploymentHealth.objects.filter(deployment=row).values(
        "gauges", "restart", "restarts", "restart_at"
    )
    return shapes.deployment(row) | dict(health.first() or {}) | {"api_key": api_key or None}


@router.delete("/deployments/{deployment}", response={204: None})
def forget_deployment(request: HttpRequest, deployment: int) -> None:
    library.forget_deployment(
        request.user, lookup.numbered(_visible(request), "deployment", deployment)
    )
