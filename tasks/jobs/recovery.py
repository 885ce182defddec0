"""Ends a job that was cut short, and starts the job that inspects its nodes.

A change is never replayed.
"""

from contextlib import suppress
from typing import Any

from django.db import transaction

from cluster.models.jobs import Job
from cluster.results import Problem, Result
from tasks.jobs import dispatch, endings, registry
from tasks.jobs.output import UNFINISHED
from tasks.jobs.run import Run

KIND = "recover"
BUG = "job.bug"
MAX_BROKEN_RECOVERIES = 3  # in a row


def was_cut_short(job: Job) -> bool:
    return job.state == Job.State.INTERRUPTED or _met_a_bug(job)


def _met_a_bug(job: Job) -> bool:
    return any(result["check"] == BUG for result in job.results)


@transaction.atomic  # so that no job ends without its recovery
def cut_short(job: Job, state: Job.State, causes: list[dict[str, Any]]) -> None:
    """End a job that is still running. No causes means that its worker died."""
    stored = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING).first()
    if not stored:
        return
    summary = "The job was cut short." if causes else "The panel stopped while this job ran."
    interruption = Result("job.interrupted", "unknown", (), summary, _start_recovery(stored, state))
    results = [interruption, *registry.kind_of(stored).left_to_do(stored)]
    endings.end(stored, state, "error", [*causes, *(result.to_json() for result in results)])


def _start_recovery(job: Job, state: Job.State) -> str:
    """Start the job's recovery, if it needs one. Return what the owner should do."""
    if state == Job.State.ERRORED and job.kind == KIND:
        earlier = job.cluster.jobs.filter(kind=KIND, pk__lt=job.pk)[: MAX_BROKEN_RECOVERIES - 1]
        if sum(map(_met_a_bug, earlier)) == MAX_BROKEN_RECOVERIES - 1:
            return (
                "Recovery keeps failing, so it is not tried again. "
                "Validate the cluster to see where it stands."
            )
    number = registry.kind_of(job).job_to_recover(job)
    if number is not None:
        with suppress(Problem):
            recovery = dispatch.enqueue(job.cluster, registry.read_params(KIND, {"job": number}))
            return f"Job {recovery.pk} inspects the nodes, and says what is left to do."
    return "Run it again."


def take_over(run: Run[Any], interrupted: Job) -> None:
    """Move an interrupted job's output to its recovery, which then finishes the work."""
    run.output = type(run.output).model_validate(interrupted.output)
    del interrupted.output[UNFINISHED]
    interrupted.output["finished_by"] = run.job.pk
    fix = f"Job {run.job.pk} took it up."
    interrupted.results = [result | {"fix": fix} for result in interrupted.results]
    with transaction.atomic():  # exactly one of the two jobs holds the unfinished work
        interrupted.save(update_fields=["output", "results"])
        run.save_output()
    title = f"Finish job {interrupted.pk}: {interrupted.title}"
    Job.objects.filter(pk=run.job.pk).update(title=title[:200])
