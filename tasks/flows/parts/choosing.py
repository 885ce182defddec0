"""Chooses what a launch starts, and on which nodes."""

from dataclasses import dataclass, replace
from secrets import token_hex

from cluster.models import Deployment, Recipe
from cluster.results import Problem, Problems, Result
from cluster.serving import docker, files
from cluster.serving.engines import engine_named
from cluster.serving.recipe import read_recipe
from cluster.serving.route import Route
from cluster.serving.service import resolve
from cluster.text import listed
from tasks import secrets
from tasks.flows.parts import copies, deployments, supply
from tasks.kinds import Launch
from tasks.run import Run
from tasks.sharing import claims, placing


@dataclass(frozen=True)
class Choice:
    name: str  # the recipe's
    route: Route
    files: files.Files  # by path in a container
    params: Launch  # with its secret overrides


def choose(run: Run, params: Launch) -> Choice:
    """Reads the recipe and picks its nodes. Changes nothing on them."""
    stored = _approved(params.recipe)
    params = params.model_copy(update={"overrides": params.overrides | run.secrets})
    return Choice(stored.name, *_choose(run, stored, params), params)


def _approved(name: str) -> Recipe:
    recipe = Recipe.objects.filter(name__iexact=name.strip()).first()
    if recipe is None:
        known = listed(Recipe.objects.values_list("name", flat=True)[:20])
        fix = f"Choose from {known}, or add it." if known else "Add it first."
        raise Problem("recipe.name", f"There is no recipe named “{name[:130]}”.", fix)
    if not recipe.approved:
        summary = f"{recipe} has not been approved, and a recipe runs as root on the nodes."
        raise Problem("recipe.approval", summary, "Ask an admin to read and approve it.")
    return recipe


def _choose(run: Run, stored: Recipe, params: Launch) -> tuple[Route, files.Files]:
    """The nodes, the transport and the recipe's files. A dry run goes on past what stands in the way."""
    recipe, kept, values = read_recipe(stored.text), stored.files(), secrets.values_for(stored.text)
    overrides = dict(params.overrides)
    api_key = overrides.pop(copies.SAME_KEY, "") or f"sk-{token_hex(24)}"
    if not engine_named(recipe.engine).launches:
        raise Problems(resolve(recipe).obstacles())

    members = run.members(params.nodes)
    live = deployments.reconcile(run)
    busy = {node for one in live for node in one.nodes}
    person = placing.launcher(run.cluster, params, run.job.started_by)
    chosen = placing.place(run.cluster, person, recipe, overrides, members if params.nodes else (), busy, values)
    service = chosen.service.with_secrets(api_key, token_hex(24))
    for secret in service.secrets:
        run.recorder.hide(secret)

    # A second copy is started only on nodes named for it, so that a repeated command starts nothing.
    obstacles = [_already_running(one) for one in live if one.recipe == stored.name and set(one.nodes) & set(members)]
    obstacles += [claim.result for claim in claims.standing_against(run.job, chosen.group.nodes, person)]
    obstacles += service.obstacles()
    for need in files.missing(recipe, kept):
        obstacles.append(Result("recipe.launchable", "fail", (), f"The recipe's files lack {need.what}.", need.fix))
    if obstacles and not params.dry_run:
        raise Problems(obstacles)
    run.report(*obstacles)
    return replace(chosen, service=service), files.placed(recipe, kept)


def _already_running(deployment: Deployment) -> Result:
    summary = f"{deployment} is already running on {listed(deployment.nodes)}, at {deployment.endpoint}."
    fix = "Stop it first, or name other nodes for another copy."
    return Result("deployment.running", "fail", tuple(deployment.nodes), summary, fix)


def strangers(run: Run, name: str, sites: supply.Sites) -> list[Result]:
    """What is left of our own launch is replaced; a model that this panel never started is not."""
    known = {node for nodes in copies.holdings(run, name).values() for node in nodes}
    nodes = tuple(
        node
        for node, site in sites.items()
        if node not in known and any(site.containers[own].runs for own in docker.belonging_to(name, site.containers))
    )
    summary = f"{name} is already running on {listed(nodes)}, though this panel has no record of it."
    return [Result("deployment.running", "fail", nodes, summary, f"Stop {name} first.")] if nodes else []
