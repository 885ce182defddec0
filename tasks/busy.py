"""`Busy`: the refusal of an action that must wait for a running job."""

from cluster.models.jobs import Job
from cluster.results import Problem


class Busy(Problem):
    http_status = 409

    def __init__(self, job: Job) -> None:
        who = f", started by {job.started_by}" if job.started_by else ""
        summary = f"{job.cluster} is busy: “{job.title}” (job {job.pk}{who}) is still running."
        super().__init__("job.busy", summary, "Wait for it to end, or cancel it.")
        self.job = job
