"""A recipe may run several times, each copy on nodes of its own. On one node its name is enough to find its rank."""

from collections.abc import Collection
from contextlib import suppress

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from pydantic import BaseModel, Field

from cluster.models.jobs import Job, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.results import Problem, Result
from tasks import pubsub
from tasks.jobs import turns
from tasks.jobs.kind import node_names
from tasks.jobs.run import Run
from tasks.remote.target import Unreachable
from tasks.serving import deployments, rank_hooks, relaunching, restarts
from tasks.serving.runtime import access_checks
from tasks.serving.runtime.inference_probe import ask
from tasks.serving.runtime.ranks import Ranks

State = Deployment.State


class CopyChoice(BaseModel):
    """The parameters of a job that acts on running copies of a recipe."""

    recipe: str
    nodes: list[str] = Field(default=[], description="Only the copies on these nodes.")
    deployment: int | None = Field(default=None, description="Only that copy.")

    def chosen_copies(self, cluster: Cluster) -> list[Deployment]:
        """Return those that are meant, of the copies that run or are waiting to restart."""
        active = cluster.deployments.filter(Q(state__in=LIVE) | Q(health__restart_at__isnull=False))
        named = set(node_names(cluster, self.nodes))
        return [
            copy
            for copy in active.filter(recipe__iexact=self.recipe.strip()).select_related("owner")
            if self.deployment in (None, copy.pk) and named & set(copy.nodes)
        ]

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return [node for copy in self.chosen_copies(cluster) for node in copy.nodes]


def holdings(run: Run, recipe: str) -> dict[Deployment, list[str]]:
    """Newest first, each with the members that no later launch of the recipe has taken."""
    found, taken = {}, set[str]()
    for deployment in run.cluster.deployments.filter(recipe__iexact=recipe.strip()):
        nodes = [node for node in deployments.members_of(run, deployment) if node not in taken]
        if nodes or not taken or deployment.state in (State.STARTING, State.READY):
            found[deployment] = nodes
        taken.update(deployment.nodes)
    return found


def chosen(
    run: Run, recipe: str, nodes: Collection[str], number: int | None
) -> dict[Deployment, list[str]]:
    """Those with a rank on any of these nodes, or the one with this id; with neither, all."""
    wanted = set(run.node_names(nodes)) if nodes else None
    return {
        deployment: held
        for deployment, held in holdings(run, recipe).items()
        if number in (None, deployment.pk) and (wanted is None or wanted & set(held))
    }


def remove(
    run: Run, step: str, recipe: str, nodes: Collection[str]
) -> tuple[list[str], dict[str, Problem]]:
    """The nodes that had a rank, and those on which one may be left."""
    removed, failed = run.attempt(step, lambda remote: Ranks.on(remote).remove(recipe), nodes)
    return [node for node, names in removed.items() if names], failed


def await_clearing(run: Run, recipe: str) -> None:
    """Wait for the jobs that are removing earlier ranks of the recipe, which they know only by name.

    A launch calls it once its deployment is stored: a job that starts after that leaves its nodes alone.
    """
    earlier = set(
        run.cluster.deployments.filter(recipe__iexact=recipe).values_list("pk", flat=True)
    )
    clearing = under_way([run.cluster]).filter(kind=deployments.CLEAR_KIND)
    turns.wait_for(
        run,
        clearing.filter(pk__in=[job.pk for job in clearing if job.params["deployment"] in earlier]),
    )


def stop(
    run: Run, deployment: Deployment, pause_reason: str = ""
) -> tuple[list[str], list[Result]]:
    """Take it down on purpose. With a reason, it is launched again afterwards."""
    with (
        transaction.atomic()
    ):  # first, so that it is no death, and the watcher finishes it if this job is interrupted
        if pause_reason:
            restarts.pause(deployment, pause_reason)
        else:
            restarts.let_go(deployment)
        Deployment.objects.filter(pk=deployment.pk).update(uncleared=deployment.nodes or None)
    pubsub.publish()
    await_clearing(run, deployment.recipe)  # Docker refuses to remove a container twice at once
    return take_down(run, "Stop", deployment, State.STOPPED)


def take_down(
    run: Run, step: str, deployment: Deployment, state: Deployment.State
) -> tuple[list[str], list[Result]]:
    """Remove its ranks and their firewall rules. Return the nodes that had one, and what may be left.

    A node that is away is noted, and the watcher has it cleared when it answers again.
    """
    with run.shielded():
        nodes = holdings(run, deployment.recipe).get(deployment, [])
        # A unit's first rank drains its requests and then releases the others.
        head = (
            nodes[:1] if deployment.ranks and deployment.ranks[0].get("runner") == "systemd" else []
        )
        stopped, failed = remove(run, step, deployment.recipe, head)
        more, also_failed = remove(run, step, deployment.recipe, nodes[len(head) :])
        stopped, failed = stopped + more, failed | also_failed
        away = [node for node, problem in failed.items() if isinstance(problem, Unreachable)]
        _note_outcome(
            deployment, state, away, removed_any=bool(stopped), refused=len(failed) > len(away)
        )
        rank_hooks.after_stop(run, deployment, [node for node in nodes if node not in failed])
    return stopped, [
        (
            deployments.left_for_later(deployment.recipe, node)
            if node in away
            else deployments.still_there(deployment.recipe, node, problem)
        )
        for node, problem in failed.items()
    ]


@transaction.atomic
def _note_outcome(
    deployment: Deployment,
    state: Deployment.State,
    away: list[str],
    removed_any: bool,
    refused: bool,
) -> None:
    row = Deployment.objects.filter(pk=deployment.pk)
    deployment.state = (
        row.values_list("state", flat=True).first() or deployment.state
    )  # another job may have set it
    if refused and not removed_any and deployment.state == State.READY:  # it is as it was
        restarts.watch_again(deployment)
        row.update(uncleared=None)
        return
    row.update(uncleared=away or None)
    if deployment.state in LIVE or (deployment.state == State.FAILED and not refused):
        deployments.set_state(deployment, State.FAILED if refused else state)


def clean_up_after(run: Run, job: Job) -> None:
    """After an interrupted launch: keeps the model if it answers, else removes its ranks."""
    for deployment in run.cluster.deployments.filter(job=job).exclude(state=State.STOPPED):
        nodes = tuple(deployment.nodes)
        if deployment in deployments.reconcile(run, nodes) and _answers(run, deployment):
            rank_hooks.when_ready(run, deployment)
            run.report(
                Result(
                    "deployment.ready",
                    "pass",
                    nodes,
                    f"{deployment} answers at {deployment.endpoint}.",
                )
            )
        else:
            deployment.refresh_from_db()
            run.report(*take_down(run, "Clean up", deployment, State.FAILED)[1])
            summary = (
                f"The launch of {deployment} was interrupted before the model was ready, and has"
                " been undone."
            )
            run.report(
                Result(
                    "deployment.interrupted", "warn", nodes, summary, relaunching.advice(deployment)
                )
            )


def _answers(run: Run, deployment: Deployment) -> bool:
    """Says whether it answers a request with its key, and refuses those without."""
    url, key = deployment.local_url, deployment.api_key
    with suppress(Problem):
        head = run.remotes[deployment.nodes[0]]
        if ask(head, url, key, deployment.generates_text, 60).state != "ready":
            return False
        if not key:
            return True
        run.report(
            proof := access_checks.prove(
                head, deployment.recipe, url, deployment.ranks[0].get("engine_port")
            )
        )
        return proof.status == "pass"
    return False
