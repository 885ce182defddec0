"""A cluster runs one changing job at a time. A launch gives up that turn while it downloads, and takes it again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import audit
from cluster.models import Cluster, Job
from cluster.models.history import UNATTENDED
from cluster.models.jobs import ACTIVE
from cluster.results import Result
from tasks import bell
from tasks.kinds import KINDS, Launch, Params, Stop
from tasks.kinds.storage import DeleteModel, Download
from tasks.run import Cancelled, Run
from tasks.sharing import job_audit
from tasks.sharing.job_audit import ASIDE

BRINGING, CALLED_OFF = "bringing", "called_off"  # keys of a job's output
POLL_SECONDS = 0.2


def _active(cluster: Cluster) -> QuerySet[Job]:
    return cluster.jobs.filter(state__in=ACTIVE)


def end_followers(cluster: Cluster) -> None:
    kinds = [kind for kind, params in KINDS.items() if params.follows]
    _active(cluster).filter(kind__in=kinds).update(cancel_requested=True)


def end_unattended(cluster: Cluster) -> None:
    """Cancels a run that nobody asked for."""
    _active(cluster).filter(UNATTENDED).update(cancel_requested=True)


def wait_for_the_panels_own(run: Run) -> None:
    """Waits rather than refuses, so that a script can go on as soon as the panel is back."""
    ahead = Q(kind__in=[kind for kind, params in KINDS.items() if params.tidies]) | (
        UNATTENDED & Q(cancel_requested=True, pk__lt=run.job.pk)
    )
    wait_for(run, _active(run.cluster).filter(ahead))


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
        bell.ring()
        yield
        _wait_while(run, partial(_take_turn, run))
        bell.ring()
        wait_for_the_panels_own(run)
        run.prepare()


@transaction.atomic
def _take_turn(run: Run) -> Job | None:
    """Returns the job that has the turn, if it could not be taken."""
    run.cluster.lock()
    if holder := _active(run.cluster).filter(exclusive=True).first():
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
        deleting = _active(run.cluster).filter(kind=DeleteModel.kind, params__model__icontains=name)
        if other := bringer_of(run, name) or deleting.first():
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
    others = _active(run.cluster).filter(output__has_key=BRINGING).exclude(pk=run.job.pk)
    return next((job for job in others if job.output[BRINGING] == name), None)


def _launches_aside(cluster: Cluster, recipe: str, nodes: Sequence[str]) -> list[Job]:
    """Returns the recipe's launches that stand aside, for any of these nodes, or for any node if none is named."""
    named = {node.lower() for node in nodes}
    return [
        job
        for job in _active(cluster).filter(kind=Launch.kind, output__has_key=ASIDE, cancel_requested=False)
        if job.params["recipe"].strip().lower() == recipe.strip().lower()
        and (not named or named & {node.lower() for node in job.output[ASIDE]})
    ]


def twin_of(cluster: Cluster, params: Params) -> Job | None:
    """Returns a job that is downloading for the same request, so that a repeated command starts nothing."""
    if isinstance(params, Download):
        same = _active(cluster).filter(kind=params.kind, cancel_requested=False)
        return next((job for job in same if job.params == params.model_dump(mode="json")), None)
    if isinstance(params, Launch) and params.exclusive:
        return next(iter(_launches_aside(cluster, params.recipe, params.nodes)), None)
    return None


def call_off(cluster: Cluster, params: Params, user: User | None) -> dict[str, Any]:
    """Cancels the launches that a stop means and that are still downloading. Returns the stop's first output."""
    if not isinstance(params, Stop):
        return {}
    nodes = params.nodes
    if params.deployment is not None:
        if not (deployment := cluster.deployments.filter(pk=params.deployment).first()):
            return {}
        nodes = deployment.nodes
    jobs = _launches_aside(cluster, params.recipe, nodes)
    for job in jobs:
        Job.objects.filter(pk=job.pk).update(cancel_requested=True)
        audit.record(user, "job.cancel", job_audit.name_of(job), cluster, before={"state": job.state})
    return {CALLED_OFF: [job.pk for job in jobs]} if jobs else {}


def wait_for_called_off(run: Run) -> None:
    """Reports the launches that this stop has cancelled, once they have ended."""
    if numbers := run.job.output.get(CALLED_OFF):
        wait_for(run, _active(run.cluster).filter(pk__in=numbers))
        for job in run.cluster.jobs.filter(pk__in=numbers):
            summary = f"Cancelled “{job.title}” (job {job.pk}), which was downloading. What has arrived is kept."
            run.report(Result("deployment.stop", "pass", (), summary))
