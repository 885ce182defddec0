"""Deletes a job, unless it is a validation on which the cluster's verdict rests."""

from django.db import transaction

from cluster import access, audit
from cluster.access import Person
from cluster.models.jobs import Job, last_job, last_measurement, last_validation
from cluster.results import Problem
from tasks.busy import Busy
from tasks.jobs import job_audit


def require_deletable(job: Job) -> None:
    """Raise if deleting the job would bring back an older, better verdict or an older speed."""
    if job.kind != "validate" or job.verdict == "pass":
        return
    # The next validation inherits a slow link from the last one that was judged.
    judged = last_job(job.cluster, "validate", state__in=(Job.State.PASSED, Job.State.FAILED))
    measured = last_measurement(job.cluster)
    if job in (last_validation(job.cluster), judged, measured):
        summary = (
            f"Job {job.pk} holds the latest findings about {job.cluster},"
            " and deleting it would hide them."
        )
        fix = (
            f"Validate again{', with bandwidth' if job == measured else ''}."
            " Then it can be deleted."
        )
        raise Problem("job.delete", summary, fix)


def delete_job(user: Person, job: Job) -> None:
    access.require(user, "admin", job.cluster)
    if job.is_active:
        raise Busy(job)
    with transaction.atomic():
        require_deletable(job)
        before = {"state": job.state, "started by": job.started_by and job.started_by.username}
        audit.record(user, "job.delete", job_audit.name_of(job), job.cluster, before=before)
        job.delete()
