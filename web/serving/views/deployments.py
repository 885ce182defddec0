"""The models that a cluster runs, and those that it ran."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.jobs import Job
from cluster.models.serving import LIVE, Deployment
from tasks.recipes import library
from tasks.serving import chats
from tasks.serving.kinds.chat import Chat
from web.core.views import action, cluster_named, cluster_page, go, page, paged, person
from web.monitoring.cluster_status import ClusterStatus

CHATS = 5


def _chats(request: HttpRequest, deployment: Deployment) -> list[tuple[Job, chats.Said]]:
    """Returns the reader's own last ones, oldest first."""
    user = person(request)
    jobs = deployment.cluster.jobs.filter(
        kind=Chat.kind, params__deployment=deployment.pk, started_by=user
    )
    return [(job, said) for job in list(jobs[:CHATS])[::-1] if (said := chats.read(user, job))]


def launched_by(
    request: HttpRequest, cluster_status: ClusterStatus, job: Job | None
) -> dict[str, Any]:
    """Return what a page needs to end a launch on its model. The key opens by itself for whoever launched it."""
    found = (
        one
        for one in cluster_status.running
        if job and one.job_id == job.pk and one.state == Deployment.State.READY
    )
    if not (job and (deployment := next(found, None))):
        return {}
    show_key = job.started_by_id == request.user.pk
    return {"launched": deployment, "chats": _chats(request, deployment), "show_key": show_key}


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    cluster = cluster_named(request, name)
    ended = paged(request, cluster.deployments.exclude(state__in=LIVE))
    return cluster_page(
        request, "serving/deployments/index.html", ClusterStatus(cluster), ended=ended
    )


@page
def detail(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    deployment = get_object_or_404(cluster.deployments, pk=pk)
    own = _chats(request, deployment)
    return cluster_page(
        request,
        "serving/deployments/detail.html",
        ClusterStatus(cluster),
        deployment=deployment,
        chats=own,
    )


@action
def forget(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    library.forget_deployment(
        person(request), get_object_or_404(cluster_named(request, name).deployments, pk=pk)
    )
    return go(request, "deployments", name, say="The deployment is forgotten.")
