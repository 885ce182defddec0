"""Runs a queued job exactly once in a worker, and ends it whatever happens."""

import logging
import threading
import time
import traceback
from collections.abc import Callable

from django.contrib.auth.models import User
from django.db import InterfaceError, OperationalError, connection, transaction
from django.utils import timezone

from cluster import pubsub
from cluster.models.jobs import Job
from cluster.results import Problem, Result, causes_first, verdict_of
from tasks.health import database, monitor
from tasks.jobs import endings, recovery, registry, turns
from tasks.jobs.kind import AnyKind
from tasks.jobs.run import Cancelled, Overdue, Run

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1


def claim_and_run(job_id: int, worker_id: int) -> None:
    job = _claim(job_id, worker_id)
    if not job:
        return
    try:
        pubsub.publish()
        params = registry.params_of(job)
        if params.follows or params.runs_long:  # these must not fill the pool
            threading.Thread(
                target=run_claimed, args=(job, params), daemon=True, name=f"job-{job_id}"
            ).start()
        else:
            run_claimed(job, params)
    except Exception as error:
        _end_abnormally(job, error, None)
        connection.close()


def _claim(job_id: int, worker_id: int) -> Job | None:
    """Mark a queued job as running, and return it. A second message for it gets None."""
    try:
        with transaction.atomic():
            queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
            if queued.update(
                state=Job.State.RUNNING, worker_id=worker_id, started_at=timezone.now()
            ):
                return Job.objects.select_related("cluster").get(pk=job_id)
    except Exception as error:
        monitor.log_failure(f"could not claim job {job_id}", error)
    finally:
        connection.close()
    return None


def run_claimed(job: Job, params: AnyKind) -> None:
    """Run a job that is marked as running, in the calling thread."""
    run = None
    try:
        run = Run(job, params.minutes, params.output_type()())
        state = _execute(run, params)
        _keep_trying(job, lambda: _end(run, state))
    except Exception as error:
        _end_abnormally(job, error, run)
    finally:
        connection.close()


def run_nested(outer: Run, params: AnyKind, started_by: User | None = None) -> Job:
    """Run a job within another, in the calling thread, and return it once it has ended.

    It has its own log and results, and can be cancelled alone.
    """
    job = outer.cluster.jobs.create(
        kind=params.kind,
        title=f"{params.title}, for job {outer.job.pk}"[:200],
        params=params.model_dump(mode="json"),
        sealed_secrets=outer.job.sealed_secrets,  # the sudo password, if one was given
        state=Job.State.RUNNING,
        worker_id=outer.job.worker_id,
        started_by=started_by,
        started_at=timezone.now(),
    )
    pubsub.publish()
    outer.log(f"{params.title}: see job {job.pk}")
    run_claimed(job, params)
    job.refresh_from_db()
    return job


def _execute(run: Run, params: AnyKind) -> Job.State:
    try:
        if params.exclusive or params.needs_stable_links:
            turns.wait_for_background_jobs(run)
        run.prepare()
        params.run(run)
    except Problem as problem:
        run.report(*problem.results)
        return Job.State.ERRORED
    except Cancelled as reason:
        if params.follows:  # being told to stop is how these end
            return Job.State.PASSED
        if isinstance(reason, Overdue):
            summary = f"It did not finish in {params.minutes:g} minutes."
            fix = "See in its log what it waited for, and try again."
            run.report(Result("job.deadline", "fail", (), summary, fix))
            return Job.State.ERRORED
        run.report(Result("job.cancelled", "unknown", (), "The job was cancelled."))
        return Job.State.CANCELLED
    return Job.State.FAILED if verdict_of(run.results) == "fail" else Job.State.PASSED


def _end(run: Run, state: Job.State) -> None:
    results = [run.recorder.clean_result(result) for result in causes_first(run.results)]
    verdict = verdict_of(run.results) if state in (Job.State.PASSED, Job.State.FAILED) else "error"
    run.finish()
    run.recorder.close()
    endings.end(run.job, state, verdict, results, run.recorder.clean(run.output.to_json()))


def _end_abnormally(job: Job, error: Exception, run: Run | None) -> None:
    """End a job as if its worker had died. Its stored output stays, for the recovery."""
    fault = database.fault_behind(error)
    if fault:
        state = Job.State.INTERRUPTED
        summary = f"{fault.title}, so this job could not go on."
        cause = Result(fault.check, "fail", (), summary, fault.result.fix)
    else:
        trace = traceback.format_exc()
        logger.error("job %s broke\n%s", job.pk, run.recorder.clean(trace) if run else trace)
        state = Job.State.ERRORED
        summary = f"Patchbay met an error of its own: {type(error).__name__}: {error}"
        fix = "Please report it, with the panel's own output."
        cause = Result(recovery.BUG, "fail", (), summary, fix)
    connection.close()
    results = [cause.to_json()]
    if run:
        results = [
            run.recorder.clean_result(result) for result in causes_first([cause, *run.results])
        ]
        run.report(cause)
        for step in (run.finish, run.recorder.close):
            try:
                _keep_trying(job, step)
            except Exception as failure:  # the job must end all the same
                logger.error("could not close job %s: %s", job.pk, type(failure).__name__)
    with database.unless_damaged():
        _keep_trying(job, lambda: recovery.cut_short(job, state, results))
        return
    # Its log or its recovery cannot be stored, but its own row may be sound.
    with database.unless_damaged():
        running = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING)
        running.update(
            state=state,
            verdict="error",
            results=results,
            ended_at=timezone.now(),
            sealed_secrets="",
        )


def _keep_trying(job: Job, store: Callable[[], object]) -> None:
    """Call `store` until the database takes it, or turns out to be damaged.

    Nobody else would end the job of a worker that is alive.
    """
    while True:
        try:
            store()
        except Exception as error:
            is_outage = isinstance(error, OperationalError | InterfaceError)
            may_pass = is_outage or database.fault_behind(error)
            if not may_pass or database.is_damage(error):
                raise
            monitor.log_failure(f"could not store the end of job {job.pk}", error)
            connection.close()
            time.sleep(RETRY_SECONDS)
        else:
            return
