"""Stores a job's end: its state, results, last event and audit entry, in one transaction."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from cluster import pubsub
from cluster.models.jobs import Event, Job
from cluster.results import Result
from tasks.jobs import job_audit


def end(
    job: Job,
    state: Job.State,
    verdict: str,
    results: list[dict[str, Any]],
    output: dict[str, Any] | None = None,
) -> bool:
    """End a job. Do nothing, and return False, if its state is no longer the one in `job`."""
    fields: dict[str, Any] = {"results": results, "ended_at": timezone.now()}
    if output is not None:
        fields["output"] = output
    with transaction.atomic():
        unchanged = Job.objects.filter(pk=job.pk, state=job.state)
        if not unchanged.update(state=state, verdict=verdict, sealed_secrets="", **fields):
            return False
        last = job.events.aggregate(last=Max("number"))["last"] or 0
        job.events.create(
            number=last + 1, kind=Event.Kind.END, data={"state": state.value, "verdict": verdict}
        )
        job_audit.note_end(job.pk)
        transaction.on_commit(partial(pubsub.publish, pubsub.job_topic(job.pk)))
        transaction.on_commit(pubsub.publish)
    return True


def end_if_queued(job: Job, summary: str) -> None:
    """End a cancelled job that has not begun. A running one ends itself."""
    if job.state == Job.State.QUEUED:
        result = Result("job.cancelled", "unknown", (), summary)
        end(job, Job.State.CANCELLED, "error", [result.to_json()])
