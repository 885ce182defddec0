"""The watcher's round of the models: store their gauges, clear away the dead, and restart those that ask for it."""

from collections.abc import Collection
from contextlib import suppress

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from cluster.models import Cluster, Deployment
from cluster.models.jobs import ACTIVE
from cluster.models.running import Keeping
from cluster.models.serving import LIVE
from cluster.results import Problem
from cluster.serving.secrets import masked
from tasks import dispatch, restarts
from tasks.flows.parts import copies
from tasks.keeping.keeper import Keeper
from tasks.kinds import Launch
from tasks.kinds.running import Clear
from tasks.remote.session import session_for
from tasks.run import target_of


class Keepers:
    def __init__(self) -> None:
        self._keepers: dict[int, Keeper] = {}

    def go_round(self, cluster_ids: Collection[int]) -> None:
        """A busy cluster refuses the job, and the next round asks again."""
        own = Keeping.objects.filter(deployment__cluster__in=cluster_ids).select_related("deployment__cluster")
        kept = list(own.filter(settled=False))
        for gone in self._keepers.keys() - {keeping.pk for keeping in kept}:
            self._keepers.pop(gone).stop()
        for keeping in kept:
            with suppress(Problem):
                self._attend(keeping)
        for keeping in own.filter(restart_at__lte=timezone.now()):
            with suppress(Problem):
                _restart(keeping)

    def _attend(self, keeping: Keeping) -> None:
        deployment = keeping.deployment
        nodes = deployment.cluster.nodes.filter(name__in=deployment.nodes)
        sessions = {node.name: session_for(target_of(node)) for node in nodes}
        if deployment.state not in LIVE or len(sessions) < len(deployment.nodes):  # a job saw it first
            _clear(deployment, "")
            return
        keeper = self._keepers.get(keeping.pk) or self._keepers.setdefault(keeping.pk, Keeper(deployment, sessions))
        keeper.sessions = sessions
        unsettled = Keeping.objects.filter(pk=keeping.pk, settled=False)
        unsettled.update(gauges=keeper.gauges, trouble=keeper.trouble, looked_at=timezone.now())
        if keeping.restarts and keeper.pulse.served > restarts.FORGIVEN_AFTER_SECONDS:
            unsettled.update(restarts=0)
        if death := keeper.death:
            _clear(deployment, masked(death, deployment.secrets)[:1000])


def _is_changing(cluster: Cluster) -> bool:
    return cluster.jobs.filter(Q(exclusive=True) | Q(kind=Clear.kind), state__in=ACTIVE).exists()


@transaction.atomic
def _clear(deployment: Deployment, reason: str) -> None:
    if not _is_changing(deployment.cluster):  # a stop under way looks like a death
        dispatch.enqueue(deployment.cluster, Clear(deployment=deployment.pk, reason=reason))


def _restart(keeping: Keeping) -> None:
    deployment: Deployment = keeping.deployment
    cluster = deployment.cluster
    if _is_changing(cluster):  # perhaps the last try
        return
    tries = cluster.jobs.filter(kind=Launch.kind, started_by=None, created_at__gt=deployment.created_at)
    if tries.filter(cancel_requested=True, params__recipe=deployment.recipe, params__nodes=deployment.nodes).exists():
        restarts.let_go(deployment)
    elif keeping.restarts >= restarts.MAX_RESTARTS:
        restarts.give_up(keeping)
    elif not cluster.nodes.filter(name__in=deployment.nodes, vitals__trouble__gt="").exists():  # else wait for them
        dispatch.enqueue(cluster, copies.launch_of(deployment))
        restarts.note_try(keeping)
