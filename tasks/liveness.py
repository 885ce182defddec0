"""Which workers are alive, and what becomes of the jobs of those that are not."""

import os
import socket
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from cluster.models import Job, Worker
from cluster.results import Problem, Result
from tasks import dispatch, endings, queue
from tasks.kinds import Apply, Launch, Recover, Remove, Rollback
from tasks.kinds.upkeep import Update
from tasks.sharing.job_audit import ASIDE
from tasks.updates import still_to_update

BEAT_SECONDS = 2
DEAD_AFTER = timedelta(seconds=30)  # longer than a write may wait for SQLite
LOST_AFTER = timedelta(seconds=3)
LEAVE_TRACES = (Apply.kind, Rollback.kind, Remove.kind, Launch.kind)


def is_alive(worker: Worker) -> bool:
    if worker.host == socket.gethostname():  # no need to wait out the heartbeat of a process that is gone
        try:
            os.kill(worker.pid, 0)
        except OSError:
            return False
    return timezone.now() - worker.beat_at < DEAD_AFTER


def jobs_can_run() -> bool:
    """False while a dead worker's jobs have yet to be marked."""
    alive = [worker.pk for worker in Worker.objects.filter(runs_jobs=True) if is_alive(worker)]
    return bool(alive) and not Job.objects.filter(state=Job.State.RUNNING).exclude(worker__in=alive).exists()


def interrupt_orphans(own_id: int | None) -> None:
    """A change is never replayed. Its nodes are inspected instead."""
    this_process = socket.gethostname(), os.getpid()
    for worker in Worker.objects.exclude(pk=own_id or 0):
        if not is_alive(worker) or (worker.host, worker.pid) == this_process:  # a container reuses its pids
            worker.delete()
    for job in Job.objects.filter(state=Job.State.RUNNING, worker=None):
        with transaction.atomic():  # so that no job ends without its recovery
            if not _interrupt(job):
                transaction.set_rollback(True)


def _interrupt(job: Job) -> bool:
    """False if another worker was first."""
    fix = "Run it again."
    if recovery := _recovery_of(job):
        with suppress(Problem):
            fix = f"Job {dispatch.enqueue(job.cluster, recovery).pk} inspects the nodes, and says what is left to do."
    results = [Result("job.interrupted", "unknown", (), "The panel stopped while this job ran.", fix)]
    if job.kind in (Update.kind, Recover.kind) and job.output.get("left") and "in_hand" not in job.output:
        results.append(still_to_update(job.output["left"]))
    return endings.end(job, Job.State.INTERRUPTED, "error", [result.to_json() for result in results])


def _recovery_of(job: Job) -> Recover | None:
    if ASIDE in job.output:  # it had started no rank, and another change may need the one recovery
        return None
    if job.kind in LEAVE_TRACES or job.output.get("in_hand"):  # a node in mid-update or mid-reboot
        return Recover(job=job.pk)
    return Recover.model_validate(job.params) if job.kind == Recover.kind else None


def resend_lost() -> None:
    """The database is the queue of record: the broker forgets when it restarts."""
    waiting = Job.objects.filter(state=Job.State.QUEUED, created_at__lt=timezone.now() - LOST_AFTER)
    for job_id in waiting.order_by("pk").values_list("pk", flat=True):
        queue.send(job_id)
