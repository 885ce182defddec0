"""Removes every rank of a model. A node that is away is cleared when it answers again."""

from cluster.models.recipes import Recipe
from cluster.models.serving import Deployment
from cluster.results import Problem, Problems, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds import Stop
from tasks.serving import copies, deployments, restarts

STOPPED = Deployment.State.STOPPED


def run(run: Run, params: Stop) -> None:
    found = list(copies.chosen(run, params.recipe, params.nodes, params.deployment))
    known = next(iter(copies.holdings(run, params.recipe)), None)
    recipe = Recipe.objects.filter(name__iexact=params.recipe.strip()).first()
    name = str(known or recipe or params.recipe)
    called_off = restarts.call_off(run.cluster, name, run.members(params.nodes), params.deployment)
    stopped: list[str] = []
    left: list[Result] = []
    for deployment in [one for one in found if one.state != STOPPED] or found[:1]:
        nodes, problems = copies.stop(run, deployment)
        stopped, left = stopped + nodes, left + problems
    if params.deployment is None and not (
        stopped or left
    ):  # with no record, the ranks' names still tell
        recorded = {node for one in found for node in one.nodes}
        others = [node for node in run.members(params.nodes) if node not in recorded]
        with run.shielded():
            stopped, failed = copies.remove(run, "" if found else "Stop", name, others)
        left = [
            deployments.still_there(name, node, problem)
            for node, problem in failed.items()
            if not found
        ]
    if stopped:
        run.report(
            Result(
                "deployment.stop", "pass", tuple(stopped), f"Stopped {name} on {listed(stopped)}."
            )
        )
    for deployment in called_off:
        run.report(
            Result(
                "deployment.restart",
                "info",
                tuple(deployment.nodes),
                f"{name} will not be restarted.",
            )
        )
    if any(result.status == "fail" for result in left):
        raise Problems(left)
    if left:
        summary = f"{name} now counts as stopped, and will not be restarted."
        run.report(
            *left, *([] if called_off else [Result("deployment.restart", "info", (), summary)])
        )
        return
    if not (stopped or known or recipe):
        raise Problem(
            "recipe.name",
            f"Nothing named “{name[:130]}” is stored or running.",
            "Check the recipe's name.",
        )
    if not stopped:
        where = f" on {listed(params.nodes)}" if params.nodes else ""
        run.report(Result("deployment.stop", "pass", (), f"{name} was not running{where}."))
