"""The job that inspects the nodes after another job was cut short, and finishes or undoes that."""

from typing import Any

from django.contrib.auth.models import User

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.results import Result
from tasks.jobs import recovery, registry
from tasks.jobs.kind import AnyKind, JobKind, Remedy, node_names, nothing_to_recover
from tasks.jobs.output import UNFINISHED, JobOutput
from tasks.jobs.run import Run


@registry.register(recovery.KIND)
class Recover(JobKind[JobOutput]):
    """Inspects the nodes after an interruption. The panel starts it by itself."""

    label = "Inspect the nodes after an interruption"
    is_cleanup = True
    stops_models = True
    minutes = 240  # it may have to finish a reboot

    job: int

    def run(self, run: Run[Any]) -> None:
        interrupted = run.cluster.jobs.filter(pk=self.job).first()
        if not (interrupted and recovery.was_cut_short(interrupted)):
            run.report(nothing_to_recover(self.job))
            return
        kind = _acting_kind(interrupted)
        run.output = kind.output_type()()
        if UNFINISHED in interrupted.output:
            recovery.take_over(run, interrupted)
        kind.recover(run, interrupted)

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        """Return every node if a person starts it. The panel's own recovery waits for nobody."""
        return node_names(cluster) if user else []

    @classmethod
    def output_of(cls, job: Job) -> JobOutput:
        output: JobOutput = _acting_kind(job).output_type().model_validate(job.output)
        return output

    @classmethod
    def disturbed_nodes(cls, job: Job) -> list[str]:
        if UNFINISHED in job.output:
            return _acting_kind(job).disturbed_nodes(job)
        return node_names(job.cluster)

    @classmethod
    def job_to_recover(cls, interrupted: Job) -> int | None:
        return super().job_to_recover(interrupted) or cls.model_validate(interrupted.params).job

    @classmethod
    def left_to_do(cls, interrupted: Job) -> list[Result]:
        kind = _acting_kind(interrupted)
        return [] if kind is cls else kind.left_to_do(interrupted)

    @classmethod
    def remedy(cls, job: Job, original: Job) -> Remedy | None:
        original = _original(job)
        return None if original.kind == cls.kind else _acting_kind(job).remedy(job, original)


def _original(job: Job) -> Job:
    """Return the job that a chain of recoveries began with, as far as it is still stored."""
    while job.kind == Recover.kind:
        earlier = job.cluster.jobs.filter(pk=job.params.get("job"), pk__lt=job.pk).first()
        if earlier is None:
            break
        job = earlier
    return job


def _acting_kind(job: Job) -> type[AnyKind]:
    """Return the kind whose work a job does. A recovery does that of the job that it follows."""
    unfinished = job.output.get(UNFINISHED)
    return registry.kinds()[unfinished["kind"] if unfinished else _original(job).kind]
