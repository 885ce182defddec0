"""The watcher's round of the models: store how they are, clear away the dead, and restart those that are owed it."""

from collections.abc import Collection
from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from cluster.models.jobs import under_way
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.recipes.secrets import masked
from cluster.results import Problem
from tasks.jobs import dispatch, turns
from tasks.remote.session import session_for
from tasks.remote.stored_nodes import target_of
from tasks.serving import deployments, relaunching, restarts
from tasks.serving.health import recording
from tasks.serving.health.leftovers import Leftovers
from tasks.serving.health.monitor import DeploymentMonitor
from tasks.serving.kinds.launch import Launch


class DeploymentMonitors:
    def __init__(self) -> None:
        self._monitors: dict[int, DeploymentMonitor] = {}
        self._leftovers = Leftovers()

    def go_round(self, cluster_ids: Collection[int]) -> None:
        """Attend to every model of these clusters. If a job is refused, the next round asks again."""
        own = DeploymentHealth.objects.filter(deployment__cluster__in=cluster_ids).select_related(
            "deployment__cluster"
        )
        kept = list(own.filter(settled=False))
        for gone in self._monitors.keys() - {health.pk for health in kept}:
            self._monitors.pop(gone).stop()
        for health in kept:
            with suppress(Problem):
                self._attend(health)
        self._leftovers.go_round(cluster_ids)
        for number in own.exclude(restart_at=None).values_list("pk", flat=True):
            with suppress(Problem):
                _restart(number)

    def dead(self) -> list[str]:
        """Name the models that have died, and that no round has cleared away. It reads no database."""
        return [one.name for one in self._monitors.values() if one.lost_rank or one.pulse.death]

    def _attend(self, health: DeploymentHealth) -> None:
        deployment = health.deployment
        nodes = deployment.cluster.nodes.filter(name__in=deployment.nodes)
        sessions = {node.name: session_for(target_of(node)) for node in nodes}
        if deployment.state not in LIVE or len(sessions) < len(
            deployment.nodes
        ):  # a job saw it first
            deployments.have_cleared(deployment)
            return
        if health.pk not in self._monitors:
            self._monitors[health.pk] = DeploymentMonitor(deployment, sessions)
        monitor = self._monitors[health.pk]
        for name, session in sessions.items():
            monitor.nodes[name].session = session
        death = monitor.lost_rank or monitor.pulse.death
        if death:
            deployments.have_cleared(deployment, masked(death, deployment.secrets)[:1000])
        else:
            recording.record(health, monitor)


@transaction.atomic
def _restart(number: int) -> None:
    """Start the next try if it is due. The row is read again, since a stop or a try may just have ended."""
    health = (
        DeploymentHealth.objects.filter(pk=number).select_related("deployment__cluster").first()
    )
    if health is None or health.restart_at is None:
        return
    deployment = health.deployment
    last_try = relaunching.tries_at(deployment).first()
    if last_try and last_try.is_active:
        return
    if last_try and last_try.cancel_requested:
        restarts.let_go(deployment)
    elif turns.cleanups(deployment.cluster).exists():
        return  # a try that was interrupted may turn out to have worked
    elif health.restarts >= restarts.MAX_RESTARTS:
        restarts.give_up(health, relaunching.failure_of(last_try) if last_try else "")
    elif health.restart_at <= timezone.now() and not _must_wait(deployment):
        dispatch.enqueue(deployment.cluster, Launch.again(deployment))
        restarts.note_try(health)


def _must_wait(deployment: Deployment) -> bool:
    """Say whether a node of it is away or taken, or another job is changing the cluster."""
    if relaunching.successors(deployment):
        return True
    cluster = deployment.cluster
    missed = cluster.nodes.filter(name__in=deployment.nodes, vitals__trouble__gt="")
    return (
        bool(deployment.uncleared)
        or missed.exists()
        or under_way([cluster]).filter(exclusive=True).exists()
    )
