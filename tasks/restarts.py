"""When a model that died is launched again. The tries are capped, so that one which freezes its node cannot loop."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from cluster.history.news import Message
from cluster.models import Cluster, Deployment
from cluster.models.running import Keeping
from cluster.models.serving import LIVE
from cluster.results import Result
from tasks import pace
from tasks.notifications.announcing import broadcast, label_of

MAX_RESTARTS = 3
FORGIVEN_AFTER_SECONDS = 3600  # of being seen to serve


def take_into_keeping(deployment: Deployment, served_as: str) -> None:
    """It takes over from any copy on its nodes that waited to be restarted, or to be cleared away."""
    ended = deployment.cluster.deployments.filter(recipe__iexact=deployment.recipe).exclude(state__in=LIVE)
    for earlier in Keeping.objects.filter(deployment__in=ended, settled=False).select_related("deployment"):
        if set(earlier.deployment.nodes) <= set(deployment.nodes):
            let_go(earlier.deployment)
    waiting = _waiting(deployment.cluster, deployment.recipe)
    own = [one for one in waiting if set(one.deployment.nodes) & set(deployment.nodes)]
    waiting.filter(pk__in=[one.pk for one in own]).update(restart_at=None)
    automatic = deployment.job is not None and deployment.job.started_by is None
    fields = {
        "served_as": served_as[:255],
        "restart": bool(deployment.launch.get("restart")),
        "restarts": max((one.restarts for one in own if automatic), default=0),
    }
    Keeping.objects.update_or_create(deployment=deployment, defaults=fields)
    if own:
        _tell(deployment, "pass", "is serving again", f"It answers at {deployment.endpoint}.")


def let_go(deployment: Deployment) -> None:
    Keeping.objects.filter(deployment=deployment).update(settled=True, restart_at=None, gauges={})


def expect_stop(deployment: Deployment) -> None:
    """Before its ranks go, or a stop that is interrupted would look like a death."""
    Keeping.objects.filter(deployment=deployment).update(restart=False)


def call_off(cluster: Cluster, recipe: str, nodes: Collection[str], number: int | None) -> None:
    """A stop also means the copies that are dead and waiting to be restarted."""
    for keeping in _waiting(cluster, recipe):
        if number in (None, keeping.deployment.pk) and set(nodes) & set(keeping.deployment.nodes):
            let_go(keeping.deployment)


def _waiting(cluster: Cluster, recipe: str) -> QuerySet[Keeping]:
    copies = Keeping.objects.filter(deployment__cluster=cluster, deployment__recipe__iexact=recipe)
    return copies.exclude(restart_at=None).select_related("deployment")


def note_death(keeping: Keeping, cause: Result) -> str:
    """Alerts, and says what happens next."""
    again = keeping.restart and keeping.restarts < MAX_RESTARTS
    keeping.settled, keeping.trouble, keeping.gauges = True, cause.summary.partition(" Its last lines")[0], {}
    keeping.restart_at = timezone.now() + _pause(keeping.restarts) if again else None
    keeping.save()
    if again:
        outlook = f"It will be launched again (try {keeping.restarts + 1} of {MAX_RESTARTS})."
    else:
        outlook = f"After {MAX_RESTARTS} restarts it is left stopped." if keeping.restart else "It is left stopped."
    _tell(keeping.deployment, "fail", "has stopped", f"{keeping.trouble}\n{cause.fix}\n{outlook}")
    return outlook


def note_try(keeping: Keeping) -> None:
    """Counted before its outcome is known, since the try may take the panel's own node down."""
    tries = keeping.restarts + 1
    pending = Keeping.objects.filter(pk=keeping.pk).exclude(restart_at=None)
    pending.update(restarts=tries, restart_at=timezone.now() + _pause(tries))


def give_up(keeping: Keeping) -> None:
    if Keeping.objects.filter(pk=keeping.pk).exclude(restart_at=None).update(restart_at=None):
        _tell(keeping.deployment, "fail", "could not be restarted", f"{MAX_RESTARTS} launches have failed.")


def _pause(tries: int) -> timedelta:
    return timedelta(seconds=pace.LOOK * 4**tries)


def _tell(deployment: Deployment, tone: str, news: str, body: str) -> None:
    broadcast(Message(tone, f"{label_of(deployment.cluster)}: {deployment} {news}"[:200], body))
