"""Runs a job once, and gives it its ending."""

import logging
import threading
import time
import traceback
from importlib import import_module

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from cluster.models import Job
from cluster.results import Problem, Result, causes_first, results_of, verdict_of
from tasks import bell, endings, turns
from tasks.kinds import KINDS, Launch, Params
from tasks.kinds.storage import Download
from tasks.run import Cancelled, Overdue, Run

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1


def claim_and_run(job_id: int, worker_id: int) -> None:
    """A message may arrive twice; only one conditional update succeeds."""
    try:
        queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
        if not queued.update(state=Job.State.RUNNING, worker_id=worker_id, started_at=timezone.now()):
            return
        job = Job.objects.select_related("cluster").get(pk=job_id)
    finally:
        connection.close()
    bell.ring()
    params = KINDS[job.kind].model_validate(job.params)
    if params.follows or isinstance(params, Launch | Download):  # these may take days, and must not fill the pool
        threading.Thread(target=run_claimed, args=(job, params), daemon=True, name=f"job-{job_id}").start()
    else:
        run_claimed(job, params)


def run_claimed(job: Job, params: Params) -> None:
    """Carries out a job that is marked as running, in the calling thread."""
    run = Run(job, params.minutes)
    try:
        state = _carry_out(run, params)
        while not _end(run, state):
            time.sleep(RETRY_SECONDS)
    finally:
        connection.close()


def _end(run: Run, state: Job.State) -> bool:
    """False while the database is away. Nobody else would end the job of a worker that is alive."""
    results = [run.recorder.clean_result(result) for result in causes_first(run.results)]
    verdict = verdict_of(run.results) if state in (Job.State.PASSED, Job.State.FAILED) else "error"
    try:
        run.finish()
        run.recorder.close()
        endings.end(run.job, state, verdict, results, run.recorder.clean(run.output))
    except (OperationalError, InterfaceError):
        logger.exception("could not store the end of job %s", run.job.pk)
        connection.close()
        return False
    return True


def _carry_out(run: Run, params: Params) -> Job.State:
    try:
        if params.exclusive or params.needs_calm:
            turns.wait_for_the_panels_own(run)
        turns.wait_for_called_off(run)
        run.prepare()
        import_module(f"tasks.flows.{params.kind}").run(run, params)
    except Problem as problem:
        run.report(*results_of(problem))
        return Job.State.ERRORED
    except Cancelled as reason:
        if params.follows:  # being told to stop is how these end
            return Job.State.PASSED
        if isinstance(reason, Overdue):
            summary = f"It did not finish in {params.minutes:g} minutes."
            run.report(Result("job.deadline", "fail", (), summary, "See in its log what it waited for, and try again."))
            return Job.State.ERRORED
        run.report(Result("job.cancelled", "unknown", (), "The job was cancelled."))
        return Job.State.CANCELLED
    except Exception as error:
        logger.error("job %s broke\n%s", run.job.pk, run.recorder.clean(traceback.format_exc()))
        summary = f"Patchbay met an error of its own: {type(error).__name__}: {error}"
        run.report(Result("job.bug", "fail", (), summary, "Please report it, with the panel's own output."))
        return Job.State.ERRORED
    return Job.State.FAILED if verdict_of(run.results) == "fail" else Job.State.PASSED
