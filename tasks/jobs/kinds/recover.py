"""After a change was cut short: finds where each node stands, and leaves them all old or all new."""

import time

from django.db import transaction

from cluster.models.jobs import Job
from cluster.results import Result
from tasks.jobs import recovery
from tasks.jobs.run import Run
from tasks.kinds import Apply, Launch, Reboot, Recover, Remove, Rollback
from tasks.maintenance.kinds import reboot, update
from tasks.network import commit_confirm
from tasks.network.kinds import apply, rollback
from tasks.serving import copies

PATIENCE_SECONDS = 5
RECORDERS = {Apply.kind: apply.record, Rollback.kind: rollback.record}


def run(run: Run, params: Recover) -> None:
    job = run.cluster.jobs.filter(pk=params.job).first()
    if job and not recovery.was_cut_short(job):
        job = None
    if job and job.kind == Launch.kind:
        copies.clean_up_after(run, job)
        return
    if job and "in_hand" in job.output:
        _finish(run, job)
        return
    newer = run.cluster.jobs.filter(pk__gt=params.job, output__has_key="change")
    if not job or "change" not in job.output or newer.exists():
        run.report(
            Result("network.restore", "info", (), f"Job {params.job} left no change to settle.")
        )
        return
    with run.shielded():
        _settle(run, job)


def _settle(run: Run, job: Job) -> None:
    change, nodes = (
        job.output["change"],
        [name for name in job.output["changed"] if name in run.nodes],
    )
    if not (_is_recorded(job) or _all_confirmed(run, change, nodes)):
        commit_confirm.go_back(run, change, nodes, own_deadline=0)
    elif job.kind == Remove.kind and nodes:
        run.cluster.mark_changed()
        summary = (
            f"The fabric addresses are off {nodes[0]}, but it is still a member of {run.cluster}."
        )
        run.report(Result("node.removed", "warn", tuple(nodes), summary, "Remove it again."))
    else:
        if job.kind in RECORDERS:
            RECORDERS[job.kind](run.cluster, job.output)
        summary = f"Every node had confirmed “{job.title}”, so it stands."
        run.report(Result("network.apply", "pass", tuple(nodes), summary))


def _is_recorded(job: Job) -> bool:
    """Then all had confirmed, and a node that has gone away since is no reason to send the others back."""
    plans = job.cluster.address_plans
    if job.kind == Rollback.kind:
        return plans.filter(pk=job.output["undone_plan"], rolled_back_at__isnull=False).exists()
    return plans.filter(change=job.output["change"]).exists()


def _all_confirmed(run: Run, change: str, nodes: list[str]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    statuses, away = run.attempt(
        "Inspect", lambda remote: commit_confirm.status_of(run, remote, change, deadline), nodes
    )
    return not away and all(status["state"] == "confirmed" for status in statuses.values())


def _finish(run: Run, job: Job) -> None:
    """An update or a reboot is carried forward, since neither can be undone."""
    earlier = job.output
    job.output = {key: value for key, value in earlier.items() if key != "in_hand"} | {
        "finished_by": run.job.pk
    }
    job.results = [result | {"fix": f"Job {run.job.pk} took it up."} for result in job.results]
    with transaction.atomic():  # one of the two jobs always has it in hand
        job.save(update_fields=["output", "results"])
        run.output |= earlier
        run.save_output()
    Job.objects.filter(pk=run.job.pk).update(title=f"Finish job {job.pk}: {job.title}"[:200])
    if earlier["in_hand"]["kind"] == Reboot.kind:
        reboot.resume(run)
    else:
        update.resume(run)
