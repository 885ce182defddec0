"""Keeps the runs on which a cluster's verdict rests from being deleted."""

from cluster.models import Job
from cluster.models.jobs import last_measurement
from cluster.results import Problem


def require_deletable(job: Job) -> None:
    """Raise if deleting this job would bring back an older and better verdict, or an older speed."""
    if job.kind != "validate" or job.verdict == "pass":
        return
    # The next run takes a slow link over from the last one that was judged.
    judged = job.cluster.last_job("validate", state__in=(Job.State.PASSED, Job.State.FAILED))
    measured = last_measurement(job.cluster)
    if job in (job.cluster.last_validation(), judged, measured):
        summary = (
            f"Job {job.pk} holds the latest findings about {job.cluster}, and deleting it would"
            " hide them."
        )
        fix = (
            f"Validate again{', with bandwidth' if job == measured else ''}. Then it can be"
            " deleted."
        )
        raise Problem("job.delete", summary, fix)
