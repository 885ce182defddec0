"""Ends a job that was cut short, and has its nodes inspected. A change is never replayed."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from cluster.models.jobs import Job
from cluster.results import Problem, Result
from tasks.jobs import dispatch, endings
from tasks.jobs.job_audit import ASIDE
from tasks.kinds import Apply, Launch, Recover, Remove, Rollback
from tasks.kinds.upkeep import Update
from tasks.maintenance.updates import still_to_update

BUG = "job.bug"
LEAVE_TRACES = (Apply.kind, Rollback.kind, Remove.kind, Launch.kind)
MAX_BROKEN_RECOVERIES = 3  # in a row


def was_cut_short(job: Job) -> bool:
    return job.state == Job.State.INTERRUPTED or _broke(job)


def _broke(job: Job) -> bool:
    return any(result["check"] == BUG for result in job.results)


@transaction.atomic  # so that no job ends without its recovery
def cut_short(job: Job, state: Job.State, causes: list[dict[str, Any]]) -> None:
    """End a running job. With no causes, its worker died. Does nothing if it has ended meanwhile."""
    stored = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING).first()
    if not stored:
        return
    summary = "The job was cut short." if causes else "The panel stopped while this job ran."
    results = [Result("job.interrupted", "unknown", (), summary, _recover(stored, state))]
    output = stored.output
    if (
        stored.kind in (Update.kind, Recover.kind)
        and output.get("left")
        and "in_hand" not in output
    ):
        results.append(still_to_update(output["left"]))
    endings.end(stored, state, "error", [*causes, *(result.to_json() for result in results)])


def _recover(job: Job, state: Job.State) -> str:
    """Start the job's recovery, if it needs one. Return what the owner should do."""
    if state == Job.State.ERRORED and job.kind == Recover.kind:
        earlier = job.cluster.jobs.filter(kind=Recover.kind, pk__lt=job.pk)[
            : MAX_BROKEN_RECOVERIES - 1
        ]
        if sum(map(_broke, earlier)) == MAX_BROKEN_RECOVERIES - 1:
            return (
                "Recovery keeps failing, so it is not tried again. Validate the cluster to see"
                " where it stands."
            )
    params = _recovery_of(job)
    if params:
        with suppress(Problem):
            return (
                f"Job {dispatch.enqueue(job.cluster, params).pk} inspects the nodes, and says what"
                " is left to do."
            )
    return "Run it again."


def _recovery_of(job: Job) -> Recover | None:
    if ASIDE in job.output:  # it had started no rank, and another change may need the one recovery
        return None
    if job.kind in LEAVE_TRACES or job.output.get("in_hand"):  # a node in mid-update or mid-reboot
        return Recover(job=job.pk)
    return Recover.model_validate(job.params) if job.kind == Recover.kind else None
