"""Which workers are alive, and what becomes of the jobs of those that are not."""

import os
import socket
from datetime import timedelta

from django.utils import timezone

from cluster.models.jobs import Job, Worker
from tasks.jobs import queue, recovery

BEAT_SECONDS = 2
DEAD_AFTER = timedelta(seconds=30)  # longer than a write may wait for SQLite
LOST_AFTER = timedelta(seconds=3)


def is_alive(worker: Worker) -> bool:
    if (
        worker.host == socket.gethostname()
    ):  # no need to wait out the heartbeat of a process that is gone
        try:
            os.kill(worker.pid, 0)
        except OSError:
            return False
    return timezone.now() - worker.beat_at < DEAD_AFTER


def jobs_can_run() -> bool:
    """False while a dead worker's jobs have yet to be marked."""
    alive = [worker.pk for worker in Worker.objects.filter(runs_jobs=True) if is_alive(worker)]
    return (
        bool(alive)
        and not Job.objects.filter(state=Job.State.RUNNING).exclude(worker__in=alive).exists()
    )


def interrupt_orphans(own_id: int | None) -> None:
    """Forget the workers that are dead, and end their jobs."""
    this_process = socket.gethostname(), os.getpid()
    for worker in Worker.objects.exclude(pk=own_id or 0):
        if (
            not is_alive(worker) or (worker.host, worker.pid) == this_process
        ):  # a container reuses its pids
            worker.delete()
    for job in Job.objects.filter(state=Job.State.RUNNING, worker=None):
        recovery.cut_short(job, Job.State.INTERRUPTED, [])


def resend_lost() -> None:
    """The database is the queue of record: the broker forgets when it restarts."""
    waiting = Job.objects.filter(state=Job.State.QUEUED, created_at__lt=timezone.now() - LOST_AFTER)
    for job_id in waiting.order_by("pk").values_list("pk", flat=True):
        queue.send(job_id)
