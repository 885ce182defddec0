"""A cluster runs one changing job at a time. A launch gives up that turn while it downloads, and takes it again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster.models.jobs import UNATTENDED, Job, under_way
from cluster.results import Result
from tasks import pubsub
from tasks.jobs import job_audit
from tasks.jobs.job_audit import ASIDE
from tasks.jobs.preempting import CALLED_OFF, end_followers
from tasks.jobs.run import Cancelled, Run
from tasks.kinds import KINDS, Launch
from tasks.kinds.storage import DeleteModel

BRINGING = "bringing"  # a key of a job's output
POLL_SECONDS = 0.2


def wait_for_the_panels_own(run: Run) -> None:
    """Waits rather than refuses, so that a script can go on as soon as the panel is back."""
    ahead = Q(kind__in=[kind for kind, params in KINDS.items() if params.tidies]) | (
        UNATTENDED & Q(cancel_requested=True, pk__lt=run.job.pk)
    )
    wait_for(run, under_way([run.cluster]).filter(ahead))


def wait_for(run: Run, jobs: QuerySet[Job]) -> None:
    """Returns once none of these jobs is left."""
    _wait_while(run, jobs.first)


@contextmanager
def aside(run: Run, nodes: Sequence[str]) -> Iterator[None]:
    """Lets other jobs run meanwhile, and stops the job's clock. Anything may have changed when it returns.

    A launch that is part of another job has no turn of its own to give up. One that fails does not take it again.
    """
    with run.without_deadline():
        if not (run.job.exclusive and run.job.kind == Launch.kind):
            yield
            return
        run.log("Other jobs may run until the files have arrived.")
        run.output[ASIDE] = list(nodes)
        with transaction.atomic():
            run.save_output()
            Job.objects.filter(pk=run.job.pk).update(exclusive=False)
        pubsub.publish()
        yield
        _wait_while(run, partial(_take_turn, run))
        pubsub.publish()
        wait_for_the_panels_own(run)
        run.prepare()


@transaction.atomic
def _take_turn(run: Run) -> Job | None:
    """Returns the job that has the turn, if it could not be taken."""
    run.cluster.lock()
    holder = under_way([run.cluster]).filter(exclusive=True).first()
    if holder:
        return holder
    own = Job.objects.filter(pk=run.job.pk, state=Job.State.RUNNING, cancel_requested=False)
    if not own.update(exclusive=True):
        raise Cancelled
    del run.output[ASIDE]
    run.save_output()
    end_followers(run.cluster)
    job_audit.note_return(run.job)
    return None


def _wait_while(run: Run, obstacle: Callable[[], Job | None]) -> None:
    """Asks until no job is in the way, and names each one in the log."""
    told = None
    while job := obstacle():
        if job != told:
            run.log(f"Waiting for job {job.pk}: {job.title}")
        told = job
        run.sleep(POLL_SECONDS)


@contextmanager
def bringing(run: Run, name: str) -> Iterator[None]:
    """Waits until no other job is bringing or deleting this model or image, and keeps others waiting meanwhile."""

    @transaction.atomic
    def claim() -> Job | None:
        run.cluster.lock()
        deleting = under_way([run.cluster]).filter(
            kind=DeleteModel.kind, params__model__icontains=name
        )
        other = bringer_of(run, name) or deleting.first()
        if other:
            return other
        run.output[BRINGING] = name
        run.save_output()
        return None

    _wait_while(run, claim)
    try:
        yield
    finally:
        del run.output[BRINGING]
    run.save_output()


def bringer_of(run: Run, name: str) -> Job | None:
    """Returns another job that is bringing this model or image now."""
    others = under_way([run.cluster]).filter(output__has_key=BRINGING).exclude(pk=run.job.pk)
    return next((job for job in others if job.output[BRINGING] == name), None)


def wait_for_called_off(run: Run) -> None:
    """Reports the launches that this stop has cancelled, once they have ended."""
    numbers = run.job.output.get(CALLED_OFF)
    if numbers:
        wait_for(run, under_way([run.cluster]).filter(pk__in=numbers))
        for job in run.cluster.jobs.filter(pk__in=numbers):
            summary = (
                f"Cancelled “{job.title}” (job {job.pk}), which was downloading. What has arrived"
                " is kept."
            )
            run.report(Result("deployment.stop", "pass", (), summary))
