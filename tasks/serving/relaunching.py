"""Finds the deployment that a relaunch repeats, and the jobs that have tried to repeat it."""

import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import product

from django.db.models import QuerySet
from django.utils import timezone

from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.readings import Incident
from cluster.models.serving import LIVE, Deployment
from tasks.jobs.output import JobOutput
from tasks.jobs.turns import GAVE_UP_TURN
from tasks.serving.launch_request import LaunchRequest

# A node that runs out of memory or overheats may lose its model first, and freeze soon after.
BEFORE_FREEZE = timedelta(minutes=1)


def advice(deployment: Deployment) -> str:
    """Return how to start the model again by hand."""
    if deployment.adopted and deployment.why_no_relaunch():
        return "Start it the way that it was started before, or launch the recipe drafted from it."
    command = shlex.join(["patchbay", "relaunch", deployment.cluster.name, deployment.recipe])
    return f"Press Launch again on its page, or run `{command}`."


def find(cluster: Cluster, params: LaunchRequest) -> Deployment | None:
    """Return the deployment with the given id, or else the recipe's newest on the named nodes.

    One that became ready is preferred to a later launch that failed.
    """
    rows = cluster.deployments.select_related("health", "owner")
    rows = rows.filter(recipe__iexact=params.recipe.strip())
    if params.deployment is not None:
        rows = rows.filter(pk=params.deployment)
    named = {name.lower() for name in params.nodes}
    matching = [row for row in rows if named <= {node.lower() for node in row.nodes}]
    return min(matching, key=lambda row: not hasattr(row, "health"), default=None)


def died_with(model: Deployment, absences: Iterable[Incident]) -> bool:
    """Return whether a model died while one of its nodes was away, or just before one froze."""
    for absence in absences:
        name, froze = absence.node.name, absence.kind == Incident.Kind.SILENT
        since = absence.at - BEFORE_FREEZE if froze else absence.at
        died_since = model.ended_at and model.ended_at > since
        if name in model.nodes and (died_since or name in (model.uncleared or ())):
            return True
    return False


def tries_at(deployment: Deployment) -> QuerySet[Job]:
    """Return the jobs that have tried to start it again since it ended, newest first."""
    since = deployment.ended_at or deployment.created_at
    launches = Job.objects.filter(
        cluster=deployment.cluster_id, kind="launch", pk__gt=deployment.job_id or 0
    )
    return launches.filter(
        created_at__gte=since, params__deployment=deployment.pk, params__dry_run=False
    )


def failure_of(job: Job) -> str:
    """Return the first cause of a try that failed, without the lines of the log."""
    causes = (result.summary for result in job.as_results() if result.is_problem)
    return next(causes, "").partition(" Its last lines")[0]


def successors(deployment: Deployment) -> list[Deployment]:
    """Return the live models that took its nodes after it ended, and were not there before."""
    since = deployment.ended_at or deployment.created_at
    later = deployment.cluster.deployments.filter(state__in=LIVE, created_at__gt=since)
    return [
        other
        for other in later.select_related("job")
        if other.is_on_any(deployment.nodes) and not _has_returned_beside(deployment, other)
    ]


def _has_returned_beside(first: Deployment, second: Deployment) -> bool:
    """Return whether the second is relaunched or adopted, and they have shared a node before."""
    if not (second.adopted or (second.job and second.job.params.get("relaunch"))):
        return False
    served = first.cluster.deployments.filter(health__isnull=False)
    pairs = product(served.filter(recipe=first.recipe), served.filter(recipe=second.recipe))
    return any(
        copy.is_on_any(other.nodes)
        and copy.created_at < _end_of(other)
        and other.created_at < _end_of(copy)
        for copy, other in pairs
    )


def _end_of(deployment: Deployment) -> datetime:
    return (
        timezone.now() if deployment.state in LIVE else deployment.ended_at or deployment.created_at
    )


def downloading_launches(cluster: Cluster, recipe: str, nodes: Sequence[str]) -> list[Job]:
    """Return the recipe's launches that are downloading to any of these nodes, or to any at all."""
    named = {node.lower() for node in nodes}
    launches = under_way([cluster]).filter(GAVE_UP_TURN, kind="launch", cancel_requested=False)
    return [
        job
        for job in launches
        if job.params["recipe"].strip().lower() == recipe.strip().lower()
        and (
            not named
            or named & {node.lower() for node in JobOutput.model_validate(job.output).aside or ()}
        )
    ]
