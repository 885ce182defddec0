"""A recipe may run several times, each copy on nodes of its own. On one node its name is enough to find its rank."""

from collections.abc import Collection
from contextlib import suppress

from cluster.models import Deployment, Job
from cluster.results import Problem, Result
from tasks.flows.parts import deployments, upkeep_of_ranks
from tasks.flows.parts.asking import ask
from tasks.flows.parts.ranks import Ranks
from tasks.kinds import Launch
from tasks.run import Run

State = Deployment.State
SAME_KEY = "default_api_key"  # an override: the key to use if the recipe gives none


def launch_of(deployment: Deployment) -> Launch:
    """What starts it again: the same recipe, nodes, overrides, `restart` and key."""
    kept = deployment.launch
    overrides = kept.get("overrides", {}) | ({SAME_KEY: deployment.api_key} if deployment.api_key else {})
    fixed = {"recipe": deployment.recipe, "nodes": deployment.nodes, "overrides": overrides}
    return Launch.model_validate(kept | fixed)


def holdings(run: Run, recipe: str) -> dict[Deployment, list[str]]:
    """Newest first, each with the members that no later launch of the recipe has taken."""
    found, taken = {}, set[str]()
    for deployment in run.cluster.deployments.filter(recipe__iexact=recipe.strip()):
        nodes = [node for node in deployments.members_of(run, deployment) if node not in taken]
        if nodes or not taken or deployment.state in (State.STARTING, State.READY):
            found[deployment] = nodes
        taken.update(deployment.nodes)
    return found


def chosen(run: Run, recipe: str, nodes: Collection[str], number: int | None) -> dict[Deployment, list[str]]:
    """Those with a rank on any of these nodes, or the one with this id; with neither, all."""
    wanted = set(run.members(nodes)) if nodes else None
    return {
        deployment: held
        for deployment, held in holdings(run, recipe).items()
        if number in (None, deployment.pk) and (wanted is None or wanted & set(held))
    }


def remove(run: Run, step: str, recipe: str, nodes: Collection[str]) -> tuple[list[str], dict[str, Problem]]:
    """The nodes that had a rank, and those on which one may be left."""
    removed, failed = run.attempt(step, lambda remote: Ranks.on(remote).remove(recipe), nodes)
    return [node for node, names in removed.items() if names], failed


def take_down(run: Run, step: str, deployment: Deployment, state: Deployment.State) -> tuple[list[str], list[Result]]:
    """Removes its ranks and their firewall rules. Gives the nodes that had one, and what may be left."""
    with run.shielded():
        nodes = holdings(run, deployment.recipe).get(deployment, [])
        # A unit's first rank drains its requests and then releases the others.
        head = nodes[:1] if deployment.ranks and deployment.ranks[0].get("runner") == "systemd" else []
        stopped, failed = remove(run, step, deployment.recipe, head)
        more, also_failed = remove(run, step, deployment.recipe, nodes[len(head) :])
        stopped, failed = stopped + more, failed | also_failed
        if deployment.state != State.STOPPED and (stopped or not failed or deployment.state == State.STARTING):
            deployments.set_state(deployment, State.FAILED if failed else state)
        upkeep_of_ranks.after_stop(run, deployment, [node for node in nodes if node not in failed])
    return stopped, [deployments.still_there(deployment.recipe, node, problem) for node, problem in failed.items()]


def clean_up_after(run: Run, job: Job) -> None:
    """After an interrupted launch: keeps the model if it answers, else removes its ranks."""
    for deployment in run.cluster.deployments.filter(job=job).exclude(state=State.STOPPED):
        nodes = tuple(deployment.nodes)
        if deployment in deployments.reconcile(run, nodes) and _answers(run, deployment):
            deployments.set_state(deployment, State.READY)
            upkeep_of_ranks.when_ready(run, deployment)
            run.report(Result("deployment.ready", "pass", nodes, f"{deployment} answers at {deployment.endpoint}."))
        else:
            deployment.refresh_from_db()
            run.report(*take_down(run, "Clean up", deployment, State.FAILED)[1])
            summary = f"The launch of {deployment} was interrupted before the model answered, and has been undone."
            run.report(Result("deployment.interrupted", "warn", nodes, summary, "Launch it again."))


def _answers(run: Run, deployment: Deployment) -> bool:
    with suppress(Problem):
        head = run.remotes[deployment.nodes[0]]
        return ask(head, deployment.local_url, deployment.api_key, deployment.generates_text, 60).state == "ready"
    return False
