"""Keeps the record of deployments true to the nodes."""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from cluster.models.jobs import under_way
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Result
from cluster.serving import weights
from cluster.text import last_line, listed
from tasks import pubsub
from tasks.jobs import dispatch, registry, turns
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.serving import relaunching
from tasks.serving.runtime.ranks import Ranks

State = Deployment.State
CLEAR_KIND = "clear"


def set_state(deployment: Deployment, state: Deployment.State) -> None:
    """Does nothing if another job has moved it on meanwhile."""
    unchanged = Deployment.objects.filter(pk=deployment.pk, state=deployment.state)
    if unchanged.update(
        state=state, ended_at=None if state in LIVE else deployment.ended_at or timezone.now()
    ):
        deployment.state = state
    transaction.on_commit(pubsub.publish)


def have_cleared(deployment: Deployment, reason: str = "") -> None:
    """Show it as dead at once, and have it cleared away beside whatever job is running."""
    with transaction.atomic():
        watched = DeploymentHealth.objects.filter(deployment=deployment, settled=False)
        if (
            not watched.exists()
        ):  # a stop, an update or a reboot has taken it over, and that is no death
            return
        set_state(deployment, State.FAILED)
        watched.filter(down="").update(
            down=DeploymentHealth.Down.DIED, trouble=reason or "It is no longer running.", fix=""
        )
    with transaction.atomic():
        deployment.cluster.lock()  # a job and the watcher may both have seen the death
        if (
            not under_way([deployment.cluster])
            .filter(kind=CLEAR_KIND, params__deployment=deployment.pk)
            .exists()
        ):
            params = {"deployment": deployment.pk, "reason": reason}
            dispatch.enqueue(deployment.cluster, registry.read_params(CLEAR_KIND, params))


def members_of(run: Run, deployment: Deployment) -> list[str]:
    return [node for node in deployment.nodes if node in run.nodes]


def reconcile(run: Run, nodes: Iterable[str] | None = None) -> list[Deployment]:
    """Those really live on any of these nodes. One that has lost a rank is marked failed; silence proves nothing.

    A job that changes the cluster waits until the dead are cleared away: their other ranks still hold ports and memory.
    """
    concerned = set(run.nodes if nodes is None else nodes)
    recorded = run.cluster.deployments.filter(state__in=LIVE).select_related("job")
    live = [one for one in recorded if nodes is None or concerned & set(one.nodes)]
    # A launch under way may not have made its containers yet.
    settled = [
        one for one in live if not (one.state == State.STARTING and one.job and one.job.is_active)
    ]
    seen, _ = run.attempt("", Ranks.on, {node for one in settled for node in members_of(run, one)})

    def is_gone(node: str, container: str) -> bool:
        if node not in seen:
            return node not in run.nodes
        return not seen[node].runs(container)

    for one in settled:
        gone = tuple(rank["node"] for rank in one.ranks if is_gone(rank["node"], rank["container"]))
        if gone:
            set_state(one, State.FAILED)
            summary = f"{one} is no longer running on {listed(gone)}."
            run.report(Result("deployment.gone", "info", gone, summary, relaunching.advice(one)))
    if run.job.exclusive:
        _clear_the_dead(run, concerned)
    return list(
        recorded.filter(pk__in=[one.pk for one in live])
    )  # the watcher may have seen a death meanwhile


def _clear_the_dead(run: Run, nodes: set[str]) -> None:
    for one in run.cluster.deployments.filter(state=State.FAILED, health__settled=False):
        if nodes & set(one.nodes):
            have_cleared(one)
    turns.wait_for(run, under_way([run.cluster]).filter(kind=CLEAR_KIND))


def still_there(recipe: str, node: str, problem: Problem) -> Result:
    fix = f"{problem.result.fix} Then stop {recipe} again.".strip()
    return Result(
        "deployment.stop",
        "fail",
        (node,),
        f"{recipe} may still be running on {node}. {problem}",
        fix,
    )


def left_for_later(recipe: str, node: str) -> Result:
    summary = (
        f"{node} is off, or cut off from the panel, so its rank of {recipe} could not be removed."
    )
    return Result(
        "deployment.stop",
        "warn",
        (node,),
        summary,
        f"Patchbay removes it when {node} answers again.",
    )


def return_cache(run: Run, deployment: Deployment, without: Iterable[str] = ()) -> None:
    """Gives the login user what the engine downloaded as root, which their own tools could not update."""

    fix = f"Run there: sudo chown -R $USER: ~/{weights.CACHE}"

    def give_back(remote: Remote) -> None:
        output = remote.run(weights.reclaiming(remote.gather(Request())), True, timeout=120)
        if not output.ok:
            raise Problem("launch.cache", last_line(output.err), fix)

    wrote = {rank["node"] for rank in deployment.ranks if rank.get("writes_cache")}
    _, failed = run.attempt("", give_back, (wrote & set(run.nodes)) - set(without))
    for node, problem in failed.items():
        summary = f"Files downloaded on {node} may still belong to root: {problem}"
        run.report(Result("launch.cache", "info", (node,), summary, fix))
