"""Jobs that have changed nothing yet, and so end with the token or the role that started them."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from cluster import access, audit
from cluster.models.jobs import ACTIVE, Job
from tasks.jobs import endings, job_audit
from tasks.kinds.storage import Download


def jobs() -> QuerySet[Job]:
    """Returns those that are queued or downloading. A change that has begun is safer finished than cut short."""
    downloading = Q(kind=Download.kind) | Q(output__has_key=job_audit.ASIDE)
    return Job.objects.filter(
        Q(state=Job.State.QUEUED) | downloading, state__in=ACTIVE, cancel_requested=False
    )


def cancel(by: access.Person | str, chosen: Iterable[Job], reason: str) -> None:
    for job in chosen:
        Job.objects.filter(pk=job.pk).update(cancel_requested=True)
        name = job_audit.name_of(job)
        audit.record(
            by,
            "job.cancel",
            name,
            job.cluster,
            before={"state": job.state},
            after={"reason": reason},
        )
        endings.end_if_queued(job, f"The job was cancelled before it began: {reason}.")
