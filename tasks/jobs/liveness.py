"""Finds workers that have died, ends their jobs, and sends lost jobs to the broker again."""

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
    # A local process that is gone is dead at once, whatever its last heartbeat.
    if worker.host == socket.gethostname():
        try:
            os.kill(worker.pid, 0)
        except OSError:
            return False
    return timezone.now() - worker.beat_at < DEAD_AFTER


def jobs_can_run() -> bool:
    """Return whether a worker is alive, and the jobs of dead ones have all been ended."""
    alive = [worker.pk for worker in Worker.objects.filter(runs_jobs=True) if is_alive(worker)]
    return (
        bool(alive)
        and not Job.objects.filter(state=Job.State.RUNNING).exclude(worker__in=alive).exists()
    )


def forget_local_worker(pid: int) -> None:
    Worker.objects.filter(host=socket.gethostname(), pid=pid).delete()


def interrupt_orphans(own_id: int | None) -> None:
    """Forget the workers that are dead, and end their jobs."""
    this_process = socket.gethostname(), os.getpid()
    for worker in Worker.objects.exclude(pk=own_id or 0):
        # A container reuses its pids, so an earlier worker may have had this one.
        if not is_alive(worker) or (worker.host, worker.pid) == this_process:
            worker.delete()
    for job in Job.objects.filter(state=Job.State.RUNNING, worker=None):
        recovery.cut_short(job, Job.State.INTERRUPTED, [])


def resend_lost() -> None:
    """Send waiting jobs again. The broker forgets them when it restarts."""
    waiting = Job.objects.filter(state=Job.State.QUEUED, created_at__lt=timezone.now() - LOST_AFTER)
    for job_id in waiting.order_by("pk").values_list("pk", flat=True):
        queue.send(job_id)
