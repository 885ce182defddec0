"""Makes jobs wait for each other, since only one at a time may change a cluster.

That job is said to have the turn. A launch gives up the turn while it downloads, and takes it again
afterwards.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import pubsub
from cluster.models.jobs import UNATTENDED, Job, under_way
from cluster.models.nodes import Cluster
from tasks.jobs import job_audit, registry
from tasks.jobs.run import Cancelled, Run

POLL_SECONDS = 0.2
GAVE_UP_TURN = Q(output__has_key="aside")


def is_downloading(job: Job) -> bool:
    """Return whether a job under way does nothing but download at present."""
    return registry.kind_of(job).only_downloads or "aside" in job.output


def cancel_followers(cluster: Cluster) -> None:
    kinds = registry.names_where(lambda kind: kind.follows)
    under_way([cluster]).filter(kind__in=kinds).update(cancel_requested=True)


def cleanups(cluster: Cluster) -> QuerySet[Job]:
    """Return the clean-up jobs that are queued or running."""
    return under_way([cluster]).filter(kind__in=registry.names_where(lambda kind: kind.is_cleanup))


def wait_for_background_jobs(run: Run) -> None:
    """Wait for clean-ups, and for unattended validations that were cancelled for this job.

    The job waits instead of being refused, so that a script can go on as soon as the panel is back.
    """
    cancelled = UNATTENDED & Q(cancel_requested=True, pk__lt=run.job.pk)
    wait_for(run, cleanups(run.cluster) | under_way([run.cluster]).filter(cancelled))


def wait_for(run: Run, jobs: QuerySet[Job]) -> None:
    """Return once none of these jobs is left."""
    wait_while(run, jobs.first)


def wait_while(run: Run, blocking_job: Callable[[], Job | None]) -> None:
    """Return once no job is in the way. Name each one in the log."""
    logged = None
    while job := blocking_job():
        if job != logged:
            run.log(f"Waiting for job {job.pk}: {job.title}")
        logged = job
        run.sleep(POLL_SECONDS)


@contextmanager
def give_up_turn(run: Run, nodes: Sequence[str]) -> Iterator[None]:
    """Let other jobs run meanwhile, and stop the job's clock. Anything may have changed afterwards.

    A job within another job has no turn to give up. One that fails does not take it again.
    """
    with run.without_deadline():
        if not run.job.exclusive:
            yield
            return
        run.log("Other jobs may run until the files have arrived.")
        run.output.aside = list(nodes)
        with transaction.atomic():
            run.save_output()
            Job.objects.filter(pk=run.job.pk).update(exclusive=False)
        pubsub.publish()
        yield
        wait_while(run, partial(_take_turn, run))
        pubsub.publish()
        wait_for_background_jobs(run)
        run.prepare()


@transaction.atomic
def _take_turn(run: Run) -> Job | None:
    """Take the turn, or return the job that has it."""
    run.cluster.lock()
    holder = under_way([run.cluster]).filter(exclusive=True).first()
    if holder:
        return holder
    own = Job.objects.filter(pk=run.job.pk, state=Job.State.RUNNING, cancel_requested=False)
    if not own.update(exclusive=True):
        raise Cancelled
    run.output.unset("aside")
    run.save_output()
    cancel_followers(run.cluster)
    job_audit.note_resumed(run.job)
    return None
