"""Finds the jobs under way that a new job repeats, and cancels those that it takes the place of."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User

from cluster import audit
from cluster.models.jobs import UNATTENDED, Job, under_way
from cluster.models.nodes import Cluster
from tasks.jobs import job_audit
from tasks.jobs.job_audit import ASIDE
from tasks.kinds import KINDS, Launch, Params, Stop
from tasks.kinds.storage import Download

CALLED_OFF = "called_off"  # a key of a stop's output


def end_followers(cluster: Cluster) -> None:
    kinds = [kind for kind, params in KINDS.items() if params.follows]
    under_way([cluster]).filter(kind__in=kinds).update(cancel_requested=True)


def end_unattended(cluster: Cluster) -> None:
    """Cancels a run that nobody asked for."""
    under_way([cluster]).filter(UNATTENDED).update(cancel_requested=True)


def _launches_aside(cluster: Cluster, recipe: str, nodes: Sequence[str]) -> list[Job]:
    """Returns the recipe's launches that stand aside, for any of these nodes, or for any node if none is named."""
    named = {node.lower() for node in nodes}
    return [
        job
        for job in under_way([cluster]).filter(
            kind=Launch.kind, output__has_key=ASIDE, cancel_requested=False
        )
        if job.params["recipe"].strip().lower() == recipe.strip().lower()
        and (not named or named & {node.lower() for node in job.output[ASIDE]})
    ]


def twin_of(cluster: Cluster, params: Params) -> Job | None:
    """Returns a job that is downloading for the same request, so that a repeated command starts nothing."""
    if isinstance(params, Download):
        same = under_way([cluster]).filter(kind=params.kind, cancel_requested=False)
        return next((job for job in same if job.params == params.model_dump(mode="json")), None)
    if isinstance(params, Launch) and params.exclusive:
        return next(iter(_launches_aside(cluster, params.recipe, params.nodes)), None)
    return None


def call_off(cluster: Cluster, params: Params, user: User | None) -> dict[str, Any]:
    """Cancels the launches that a stop means and that are still downloading. Returns the stop's first output."""
    if not isinstance(params, Stop):
        return {}
    nodes = params.nodes
    if params.deployment is not None:
        deployment = cluster.deployments.filter(pk=params.deployment).first()
        if not deployment:
            return {}
        nodes = deployment.nodes
    jobs = _launches_aside(cluster, params.recipe, nodes)
    for job in jobs:
        Job.objects.filter(pk=job.pk).update(cancel_requested=True)
        audit.record(
            user, "job.cancel", job_audit.name_of(job), cluster, before={"state": job.state}
        )
    return {CALLED_OFF: [job.pk for job in jobs]} if jobs else {}
