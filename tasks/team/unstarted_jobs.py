"""Finds and cancels jobs that have changed nothing yet, when their token or role is revoked."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from cluster import access
from cluster.models.jobs import ACTIVE, Job
from tasks.jobs import dispatch, endings, registry, turns


def jobs() -> QuerySet[Job]:
    """Return the queued and downloading jobs. A change that has begun is safer to finish."""
    downloads = registry.names_where(lambda kind: kind.only_downloads)
    downloading = Q(kind__in=downloads) | turns.GAVE_UP_TURN
    return Job.objects.filter(
        Q(state=Job.State.QUEUED) | downloading, state__in=ACTIVE, cancel_requested=False
    )


def cancel(by: access.Person | str, chosen: Iterable[Job], reason: str) -> None:
    for job in chosen:
        dispatch.request_cancel(by, job, reason)
        endings.end_if_queued(job, f"The job was cancelled before it began: {reason}.")
