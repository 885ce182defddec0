"""Turns a change of state into one message for each destination."""

from collections.abc import Sequence

from django.db import transaction

from cluster.history import news
from cluster.models import Cluster, Job
from cluster.models.history import Delivery, Destination, Watching
from cluster.models.jobs import ACTIVE
from cluster.results import Result
from tasks.notifications import courier

MAX_WAITING = 50  # a destination; older messages are dropped


def unannounced_runs(watching: Watching) -> list[Job]:
    """Return the validations that have ended since the last one that was considered, whoever started them.

    Of an update's validations only the last counts, once the update has ended: versions must differ half way.
    """
    ended = watching.cluster.jobs.filter(kind="validate", state__in=("passed", "failed", "errored"))
    if watching.told_at:
        ended = ended.filter(ended_at__gt=watching.told_at)
    jobs = list(ended.order_by("ended_at"))
    updates = watching.cluster.jobs.filter(kind__in=("update", "recover"))
    if not jobs or updates.filter(state__in=ACTIVE).exists():
        return []
    outputs = updates.filter(ended_at__gte=jobs[0].ended_at).values_list("output", flat=True)
    half_way = {pk for output in outputs for pk in output.get("validations", [])[:-1]}
    return [job for job in jobs if job.pk not in half_way]


@transaction.atomic
def announce(
    watching: Watching,
    causes: Sequence[Result],
    changes: Sequence[str] = (),
    validated: bool = True,
) -> None:
    """Store the causes that are open now, and queue a message if they differ from those already told."""
    message = news.message_for(
        label_of(watching.cluster), watching.as_told(), causes, changes, validated
    )
    if message:
        broadcast(message)
    watching.told = [result.to_json() for result in causes]
    watching.save(update_fields=["told", "told_at"])


def label_of(cluster: Cluster) -> str:
    return f"{cluster} (simulated)" if cluster.simulated else cluster.name


def broadcast(message: news.Message) -> None:
    for destination in Destination.objects.all():
        courier.hurry(destination)
        destination.waiting.create(**message._asdict())
        oldest = destination.waiting.order_by("-pk").values_list("pk", flat=True)[MAX_WAITING:]
        Delivery.objects.filter(pk__in=list(oldest)).delete()
