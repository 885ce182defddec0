"""Lets a job keep new requests from a model, and ask how many the gateway still has running.

The job and the gateway are in different processes, so they talk through the database.
"""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from cluster import pubsub
from cluster.models.jobs import Job
from cluster.models.serving import Deployment, Traffic

# The gateway reports every second. One that has been silent for this long is not running.
SILENCE = timedelta(seconds=10)


def close(deployment: Deployment, job: Job) -> None:
    """Have the gateway send the model no new request, until `reopen` or the end of the job."""
    closed = {"closed_by": job, "closed_at": timezone.now(), "running": 0, "reported_at": None}
    Traffic.objects.update_or_create(deployment=deployment, defaults=closed)
    transaction.on_commit(_notify_gateway)


def reopen(deployment: Deployment) -> None:
    Traffic.objects.filter(deployment=deployment).update(closed_by=None, closed_at=None)
    transaction.on_commit(_notify_gateway)


def running(deployment: Deployment) -> int | None:
    """Return how many requests the gateway has running at a closed model.

    Return None until the gateway has confirmed that it sends no more.
    """
    traffic = Traffic.objects.get(deployment=deployment)
    assert traffic.closed_at
    if timezone.now() - (traffic.reported_at or traffic.closed_at) > SILENCE:
        return 0
    return traffic.running if traffic.reported_at else None


def _notify_gateway() -> None:
    pubsub.publish(pubsub.GATEWAY)
