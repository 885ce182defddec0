"""Finds the models that should be serving and are not, and says why and what happens next."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.readings import Incident, absences
from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Status
from cluster.text import listed
from tasks.jobs import claims
from tasks.serving import relaunching
from tasks.serving.restarts import ADOPTED_AGAIN, MAX_RESTARTS

SHOWN_TRIES = 5
UNWATCHED = "Nothing has looked at it lately."


@dataclass(frozen=True)
class Outage:
    deployment: Deployment
    status: Status
    headline: str  # follows the model's name
    cause: str
    fix: str = ""
    outlook: str = ""  # what Patchbay does next
    tries: tuple[Job, ...] = ()  # at launching it again, oldest first
    is_down: bool = False  # it can be launched again, or left stopped

    @property
    def failed_tries(self) -> list[tuple[Job, str]]:
        return [(job, relaunching.failure_of(job)) for job in self.tries if not job.is_active]

    @property
    def trying(self) -> Job | None:
        return next((job for job in self.tries if job.is_active), None)

    def to_json(self) -> dict[str, Any]:
        deployment = self.deployment
        return {
            "deployment": deployment.pk,
            "recipe": deployment.recipe,
            "nodes": deployment.nodes,
            "state": deployment.condition,
            "status": self.status,
            "summary": f"{deployment} {self.headline}. {self.cause}".strip(),
            "fix": self.fix,
            "outlook": self.outlook,
            "failed_tries": [
                {"job": job.pk, "summary": failure} for job, failure in self.failed_tries
            ],
        }


def of_cluster(cluster: Cluster, running: Iterable[Deployment]) -> list[Outage]:
    """Return the running models that are in doubt, then the ended ones that need attention."""
    wanted = Q(health__down__gt="") | Q(uncleared__isnull=False)
    ended = cluster.deployments.filter(wanted, state__in=("failed", "stopped"))
    # A model may have ended since `running` was read.
    latest = {model.pk: model for model in (*running, *ended.select_related("health"))}
    return list(filter(None, map(of_deployment, latest.values())))


def of_deployment(deployment: Deployment) -> Outage | None:
    health: DeploymentHealth = getattr(deployment, "health", None) or DeploymentHealth()
    match deployment.condition:
        case "unreachable":
            restart = "If it turns out to have died, it is restarted once its nodes answer."
            outlook = restart if health.restart else ""
            return Outage(deployment, "fail", "is unreachable", health.trouble, health.fix, outlook)
        case "unknown":
            cause = health.trouble or UNWATCHED
            fix = health.fix or "If this lasts, check that the panel's worker is running."
            headline = "may not be running" if deployment.is_job else "may not be serving"
            return Outage(deployment, "unknown", headline, cause, fix)
        case "failed" | "stopped" if health.down:
            return _down(deployment, health)
        case "failed" | "stopped" | "finished" if deployment.uncleared and not _is_clearing(
            deployment
        ):
            nodes = listed(deployment.uncleared)
            cause = f"{nodes} was off or cut off, so a rank may be left there."
            outlook = "Patchbay removes it when the node answers again."
            return Outage(deployment, "warn", "is stopped", cause, outlook=outlook)
    return None


def _is_clearing(deployment: Deployment) -> bool:
    """Return whether it is a job that has just finished, whose containers are being removed."""
    return (
        deployment.has_finished
        and under_way([deployment.cluster])
        .filter(Q(params__deployment=deployment.pk) | Q(pk=deployment.job_id or 0))
        .exists()
    )


def _down(deployment: Deployment, health: DeploymentHealth) -> Outage:
    tries = tuple(reversed(relaunching.tries_at(deployment).defer("output")[:SHOWN_TRIES]))
    trying = any(job.is_active for job in tries)
    swap = deployment.replaced_by
    if swap and swap.is_active and not trying:
        outlook = f"Job {swap.pk} is replacing it."
        return Outage(deployment, "warn", "is stopped", health.trouble, outlook=outlook)
    paused = health.down == DeploymentHealth.Down.PAUSED
    as_planned = paused and health.restart_at and len(tries) == trying
    headline = "is stopped" if paused else "has failed" if deployment.is_job else "has died"
    outlook = "It is being launched again." if trying else _what_happens_next(deployment, health)
    status: Status = "warn" if as_planned else "fail"
    return Outage(
        deployment, status, headline, health.trouble, health.fix, outlook, tries, health.settled
    )


def _left_stopped(deployment: Deployment) -> str:
    silent = absences().filter(node__cluster=deployment.cluster_id, node__name__in=deployment.nodes)
    cyclable = silent.filter(kind=Incident.Kind.SILENT, node__smart_plug__proven_at__isnull=False)
    if relaunching.died_with(deployment, cyclable) and not deployment.why_no_relaunch():
        nodes = listed(incident.node for incident in cyclable)
        return f"It comes back if Patchbay cycles the power of {nodes}."
    return "It is left stopped."


def _what_happens_next(deployment: Deployment, health: DeploymentHealth) -> str:
    if not health.settled:
        return "Patchbay is reading its logs to find the cause."
    if health.restarts >= MAX_RESTARTS:
        return f"Patchbay gave up after {MAX_RESTARTS} tries, so it is left stopped."
    if not health.restart_at:
        is_awaited = deployment.adopted and health.down == DeploymentHealth.Down.DIED
        return ADOPTED_AGAIN if is_awaited else _left_stopped(deployment)
    claimed = claims.against_restart(deployment)
    if claimed:
        return f"It waits for its nodes: {claimed[0].result.summary}"
    others = relaunching.successors(deployment)
    if others:
        return f"It waits for its nodes, on which {listed(others)} has been launched since."
    if health.down == DeploymentHealth.Down.PAUSED and not health.restarts:
        return "It will be launched again with the same address and key, once its nodes are back."
    when = "once its nodes answer and are free"
    if deployment.uncleared:
        when = f"once {listed(deployment.uncleared)} answers"
    return f"It will be launched again {when} (try {health.restarts + 1} of {MAX_RESTARTS})."
