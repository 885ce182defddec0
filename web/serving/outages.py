"""The models of a cluster that should be serving and are not, as pages, the API and `patchbay status` show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Status
from cluster.text import listed
from tasks.jobs import claims
from tasks.serving import relaunching
from tasks.serving.restarts import MAX_RESTARTS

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
        one = self.deployment
        return {
            "deployment": one.pk,
            "recipe": one.recipe,
            "nodes": one.nodes,
            "state": one.condition,
            "status": self.status,
            "summary": f"{one} {self.headline}. {self.cause}".strip(),
            "fix": self.fix,
            "outlook": self.outlook,
            "failed_tries": [
                {"job": job.pk, "summary": failure} for job, failure in self.failed_tries
            ],
        }


def of_cluster(cluster: Cluster, running: Iterable[Deployment]) -> list[Outage]:
    """Return those of the running models that are in doubt, then the ended ones that still need attention."""
    wanted = Q(health__down__gt="") | Q(uncleared__isnull=False)
    ended = cluster.deployments.filter(wanted, state__in=("failed", "stopped")).select_related(
        "health"
    )
    latest = {
        one.pk: one for one in (*running, *ended)
    }  # one may have ended since `running` was read
    return [outage for one in latest.values() if (outage := of_deployment(one))]


def of_deployment(one: Deployment) -> Outage | None:
    health: DeploymentHealth = getattr(one, "health", None) or DeploymentHealth()
    match one.condition:
        case "unreachable":
            outlook = (
                "If it turns out to have died, it is restarted once its nodes answer."
                if health.restart
                else ""
            )
            return Outage(one, "fail", "is unreachable", health.trouble, health.fix, outlook)
        case "unknown":
            fix = health.fix or "If this lasts, check that the panel's worker is running."
            return Outage(one, "unknown", "may not be serving", health.trouble or UNWATCHED, fix)
        case "failed" | "stopped" if health.down:
            return _down(one, health)
        case "failed" | "stopped" if one.uncleared:
            cause = f"{listed(one.uncleared)} was off or cut off, so a rank may be left there."
            return Outage(
                one,
                "warn",
                "is stopped",
                cause,
                outlook="Patchbay removes it when the node answers again.",
            )
    return None


def _down(one: Deployment, health: DeploymentHealth) -> Outage:
    tries = tuple(reversed(relaunching.tries_at(one).defer("output")[:SHOWN_TRIES]))
    trying = any(job.is_active for job in tries)
    as_planned = (
        health.down == DeploymentHealth.Down.PAUSED and health.restart_at and len(tries) == trying
    )
    headline = "is stopped" if health.down == DeploymentHealth.Down.PAUSED else "has died"
    outlook = "It is being launched again." if trying else _outlook(one, health)
    status: Status = "warn" if as_planned else "fail"
    return Outage(one, status, headline, health.trouble, health.fix, outlook, tries, health.settled)


def _outlook(one: Deployment, health: DeploymentHealth) -> str:
    if not health.settled:
        return "Patchbay is reading its logs to find the cause."
    if health.restarts >= MAX_RESTARTS:
        return f"Patchbay gave up after {MAX_RESTARTS} tries, so it is left stopped."
    if not health.restart_at:
        return "It is left stopped."
    claimed = claims.against_restart(one)
    if claimed:
        return f"It waits for its nodes: {claimed[0].result.summary}"
    others = relaunching.successors(one)
    if others:
        return f"It waits for its nodes, on which {listed(others)} has been launched since."
    if health.down == DeploymentHealth.Down.PAUSED and not health.restarts:
        return "It will be launched again with the same address and key, once its nodes are back."
    when = (
        f"once {listed(one.uncleared)} answers"
        if one.uncleared
        else "once its nodes answer and are free"
    )
    return f"It will be launched again {when} (try {health.restarts + 1} of {MAX_RESTARTS})."
