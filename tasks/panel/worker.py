"""Runs a worker: it takes jobs from Celery, and runs the watcher, alert delivery and pruning.

It is a process of its own, or a thread of the web server where there is no Redis.
"""

import gc
import os
import socket
import threading
import time
from importlib import import_module
from pathlib import Path

from django.db import connection
from django.utils import timezone

from cluster.models.jobs import Worker
from tasks.health import database, monitor
from tasks.jobs import liveness, queue, registry, runner
from tasks.monitoring.watcher import Watcher
from tasks.notifications import delivery
from tasks.panel import pruning
from tasks.panel.panel_alerts import PanelAlerts

THREADS = 16


def work(runs_jobs: bool = True, schedules: bool = True, pulse: Path | None = None) -> None:
    """Work for ever. No shutdown is needed: the next worker ends this one's jobs."""
    monitor.start(PanelAlerts().announce if schedules else lambda: None)
    worker = _register(runs_jobs)
    # So that no job waits for these imports.
    registry.kinds()
    import_module("paramiko")
    gc.freeze()  # as in the web server
    if schedules:
        for name, duty in (
            ("watcher", Watcher(worker.pk).watch),
            ("delivery", delivery.work),
            ("pruner", pruning.work),
        ):
            threading.Thread(target=duty, daemon=True, name=name).start()
    if runs_jobs:
        threading.Thread(
            target=_send_heartbeats, args=(worker, pulse), daemon=True, name="heartbeat"
        ).start()
        _take_jobs(worker)
    else:
        _send_heartbeats(worker, pulse)


def _register(runs_jobs: bool) -> Worker:
    """Store this worker's row, waiting for the database if need be."""
    while True:
        try:
            liveness.interrupt_orphans(None)
            return Worker.objects.create(
                host=socket.gethostname(), pid=os.getpid(), runs_jobs=runs_jobs
            )
        except Exception as error:
            if not database.fault_behind(error):
                raise
            connection.close()
            time.sleep(liveness.BEAT_SECONDS)


def _take_jobs(worker: Worker) -> None:
    def run_job(job_id: int) -> None:
        runner.claim_and_run(job_id, worker.pk)

    queue.app.task(name=queue.TASK, shared=False)(run_job)
    # The pool's threads look tasks up in the default app, and silently drop unknown ones.
    queue.app.set_default()
    queue.app.WorkController(
        pool_cls="threads",
        concurrency=THREADS,
        hostname=f"patchbay-{worker.pk}@{worker.host}",
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def _send_heartbeats(worker: Worker, pulse: Path | None) -> None:
    while True:
        try:
            worker.beat_at = timezone.now()
            worker.save()  # also brings the row back, should another worker have given this one up
            liveness.interrupt_orphans(worker.pk)
            liveness.resend_lost()
            if pulse:
                pulse.touch()
        except Exception as error:
            monitor.log_failure("the worker missed a heartbeat", error)
            connection.close()
        time.sleep(liveness.BEAT_SECONDS)
