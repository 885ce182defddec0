"""Finds and stops the running copies (deployments) of a recipe.

A recipe may run several times, each copy on its own nodes. So on one node, the recipe's name is
enough to find its rank. An adopted model is known by its processes instead.
"""

from collections.abc import Collection
from contextlib import suppress

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from pydantic import BaseModel, Field

from cluster import pubsub
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.results import Problem, Result
from cluster.serving.runtime import rank_commands
from tasks.jobs import turns
from tasks.jobs.kind import node_names
from tasks.jobs.run import Run
from tasks.remote.target import Unreachable
from tasks.serving import deployments, lifecycle, relaunching, restarts
from tasks.serving.adoption import stopping
from tasks.serving.runtime import access_checks, leavings
from tasks.serving.runtime.inference_probe import Endpoint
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
        named = node_names(cluster, self.nodes)
        return [
            copy
            for copy in active.filter(recipe__iexact=self.recipe.strip()).select_related("owner")
            if self.deployment in (None, copy.pk) and copy.is_on_any(named)
        ]

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return [node for copy in self.chosen_copies(cluster) for node in copy.nodes]


def nodes_by_copy(run: Run, recipe: str) -> dict[Deployment, list[str]]:
    """Return the recipe's copies, newest first, each with the nodes that no later one took."""
    copies: dict[Deployment, list[str]] = {}
    taken = set[str]()
    for deployment in run.cluster.deployments.filter(recipe__iexact=recipe.strip()):
        nodes = list(deployments.nodes_of(run, deployment))
        if deployment.adopted:
            has_ended = (deployment.adoption or {})["ended"] and deployment.state not in LIVE
            if not (has_ended and copies):
                copies[deployment] = nodes
            continue
        nodes = [node for node in nodes if node not in taken]
        if nodes or not taken or deployment.state in LIVE:
            copies[deployment] = nodes
        taken.update(deployment.nodes)
    return copies


def nodes_held(run: Run, deployment: Deployment) -> list[str]:
    """Return the copy's nodes that no later copy of its recipe has taken."""
    return nodes_by_copy(run, deployment.recipe).get(deployment, [])


def chosen(
    run: Run, recipe: str, nodes: Collection[str], number: int | None
) -> dict[Deployment, list[str]]:
    """Return the copies on any of these nodes, or the one with this id, or else all."""
    wanted = set(run.node_names(nodes)) if nodes else None
    return {
        deployment: held
        for deployment, held in nodes_by_copy(run, recipe).items()
        if number in (None, deployment.pk) and (wanted is None or wanted & set(held))
    }


def remove(
    run: Run, step: str, recipe: str, nodes: Collection[str]
) -> tuple[list[str], dict[str, Problem]]:
    """Remove the recipe's ranks. Return the nodes that had one, and those that failed."""
    removed, failed = run.attempt(step, lambda remote: Ranks.on(remote).remove(recipe), nodes)
    return [node for node, names in removed.items() if names], failed


def await_clearing(run: Run, recipe: str) -> None:
    """Wait for the jobs that are removing the recipe's earlier ranks, which they know by name.

    A launch calls it once its deployment is stored. A job that starts after that leaves its nodes
    alone.
    """
    earlier = {copy.pk for copy in run.cluster.deployments.filter(recipe__iexact=recipe)}
    clearing = deployments.clearing(run.cluster)
    awaited = [job.pk for job in clearing if job.params["deployment"] in earlier]
    turns.wait_for(run, clearing.filter(pk__in=awaited))


def stop(
    run: Run, deployment: Deployment, pause_reason: str = ""
) -> tuple[list[str], list[Result]]:
    """Stop a copy on purpose. With a `pause_reason`, it is launched again, unless a job."""
    # This comes first, so that the stop is not taken for a death,
    # and so that the watcher finishes it if this job is interrupted.
    with transaction.atomic():
        if pause_reason and not deployment.is_job:
            restarts.pause(deployment, pause_reason)
        else:
            restarts.stop_watching(deployment)
        Deployment.objects.filter(pk=deployment.pk).update(uncleared=deployment.nodes or None)
    pubsub.publish()
    await_clearing(run, deployment.recipe)  # Docker refuses to remove a container twice at once
    if not deployment.is_model and deployment.state in LIVE:
        leavings.copy_log(run, deployment, deployments.nodes_of(run, deployment))
    return take_down(run, "Stop", deployment, State.STOPPED)


def note_death(run: Run, deployment: Deployment, cause: Result) -> str:
    """Store that a copy has died and is yet to be taken down. Return what follows, in words."""
    with transaction.atomic():
        deployments.set_state(deployment, State.FAILED)
        # Docker or systemd may be starting an adopted model again, so only a stop removes it.
        if not deployment.adopted:
            Deployment.objects.filter(pk=deployment.pk).update(uncleared=deployment.nodes)
        return restarts.note_death(deployment, Result.from_json(run.recorder.clean_result(cause)))


def take_down(
    run: Run, step: str, deployment: Deployment, state: Deployment.State
) -> tuple[list[str], list[Result]]:
    """Remove a copy's ranks and firewall. Return the nodes that had one, and what may be left.

    A node that is away is noted, and the watcher has it cleared when it answers again.
    """
    with run.shielded():
        nodes = nodes_held(run, deployment)
        end = stopping.stop if deployment.adopted else _remove_in_order
        stopped, failed = end(run, step, deployment, nodes)
        away = [node for node, problem in failed.items() if isinstance(problem, Unreachable)]
        _note_outcome(
            deployment, state, away, removed_any=bool(stopped), refused=len(failed) > len(away)
        )
        if not deployment.adopted:
            lifecycle.after_stop(run, deployment, [node for node in nodes if node not in failed])
    return stopped, [
        deployments.left_for_later(deployment.recipe, node)
        if node in away
        else deployments.still_there(deployment.recipe, node, problem)
        for node, problem in failed.items()
    ]


def _remove_in_order(
    run: Run, step: str, deployment: Deployment, nodes: list[str]
) -> tuple[list[str], dict[str, Problem]]:
    # A unit's first rank drains its requests and then releases the others.
    head = nodes[:1] if any(map(rank_commands.is_unit, deployment.ranks)) else []
    stopped, failed = remove(run, step, deployment.recipe, head)
    more, also_failed = remove(run, step, deployment.recipe, nodes[len(head) :])
    return stopped + more, failed | also_failed


@transaction.atomic
def _note_outcome(
    deployment: Deployment,
    state: Deployment.State,
    away: list[str],
    removed_any: bool,
    refused: bool,
) -> None:
    row = Deployment.objects.filter(pk=deployment.pk)
    # Another job may have set it.
    deployment.state = row.values_list("state", flat=True).first() or deployment.state
    if refused and not removed_any and deployment.state == State.READY:  # it is as it was
        restarts.watch_again(deployment)
        row.update(uncleared=None)
        return
    row.update(uncleared=away or None)
    if deployment.state in LIVE or (deployment.state == State.FAILED and not refused):
        deployments.set_state(deployment, State.FAILED if refused else state)


def clean_up_after(run: Run, job: Job) -> None:
    """Finish an interrupted launch: keep the model if it answers, or else remove it."""
    for deployment in run.cluster.deployments.filter(job=job).exclude(state=State.STOPPED):
        nodes = tuple(deployment.nodes)
        if deployment.adopted and deployment.state == State.READY:  # it has answered already
            continue
        runs = deployment in deployments.reconcile(run, nodes)
        if deployment.is_job and (runs or DeploymentHealth.objects.filter(deployment=deployment)):
            if runs:  # the watcher sees to its end
                lifecycle.when_ready(run, deployment)
            run.report(Result("deployment.ready", "pass", nodes, f"{deployment} has started."))
        elif runs and not deployment.adopted and _answers(run, deployment):
            lifecycle.when_ready(run, deployment)
            summary = f"{deployment} answers at {deployment.endpoint}."
            run.report(Result("deployment.ready", "pass", nodes, summary))
        else:
            deployment.refresh_from_db()
            run.report(*take_down(run, "Clean up", deployment, State.FAILED)[1])
            summary = (
                f"The launch of {deployment} was interrupted before the model was ready,"
                " and has been undone."
            )
            fix = relaunching.advice(deployment)
            run.report(Result("deployment.interrupted", "warn", nodes, summary, fix))


def _answers(run: Run, deployment: Deployment) -> bool:
    """Return whether it answers a request with its key, and refuses those without."""
    endpoint = Endpoint.of(deployment, run)
    with suppress(Problem):
        if endpoint.ask(60).state != "ready":
            return False
        if not endpoint.api_key:
            return True
        engine_port = deployment.ranks[0].get("engine_port")
        proof = access_checks.prove(endpoint.head, deployment.recipe, endpoint.url, engine_port)
        run.report(proof)
        return proof.status == "pass"
    return False
