"""Launches a recipe, and returns once the model has answered a real request."""

import shlex
from dataclasses import replace
from secrets import token_hex

from cluster.models import Deployment, Recipe
from cluster.results import Problem, Problems, Result, verdict_of
from cluster.serving import docker, files
from cluster.serving.engines import engine_named
from cluster.serving.plan import LaunchPlan, plan_launch
from cluster.serving.recipe import read_recipe
from cluster.serving.route import Route
from cluster.serving.service import resolve
from cluster.text import listed
from tasks import bell, secrets
from tasks.flows.parts import copies, deployments, readiness, starting, supply, upkeep_of_ranks
from tasks.flows.parts.rank_logs import RankLogs
from tasks.flows.parts.verdict import require_fresh
from tasks.kinds import Launch
from tasks.run import Cancelled, Overdue, Run, raise_any
from tasks.sharing import claims, placing

State = Deployment.State


def run(run: Run, params: Launch) -> None:
    stored = _approved(params.recipe)
    params = params.model_copy(update={"overrides": params.overrides | run.secrets})
    name, (chosen, placed) = stored.name, _choose(run, stored, params)
    nodes = chosen.group.nodes
    require_fresh(run, list(nodes))

    def planned(sites: supply.Sites) -> LaunchPlan:
        plan = plan_launch(name, chosen, sites, run.nodes[nodes[0]].address, placed)
        run.output |= {"endpoint": plan.endpoint, "ranks": plan.ranks_json(), "transport": plan.transport.name}
        return plan

    sites = supply.survey(run, chosen.service, nodes)
    plan = planned(sites)
    unseen = [node for node in nodes if chosen.service.image and not sites[node].image_id]
    findings = [*supply.preflight(run, name, plan, sites), *_strangers(run, name, sites)]
    findings += [*readiness.of_hosts(run, plan, sites), *readiness.of_endpoint(plan)]
    findings += readiness.of_contents(run, plan, set(nodes) - set(unseen))
    run.report(*findings)
    if not params.dry_run and verdict_of(findings) != "fail":
        plan = planned(supply.provide(run, plan, sites))
        findings = readiness.of_contents(run, plan, unseen)
        run.report(*findings)
    for rank in plan.ranks:
        run.log(f"Rank {rank.rank}: {shlex.join(run.recorder.clean(rank.calls[0].argv))}", rank.node)
    if not params.dry_run and verdict_of(findings) != "fail":
        _deploy(run, name, plan, params)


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


def _strangers(run: Run, name: str, sites: supply.Sites) -> list[Result]:
    """What is left of our own launch is replaced; a model that this panel never started is not."""
    known = {node for nodes in copies.holdings(run, name).values() for node in nodes}
    nodes = tuple(
        node
        for node, site in sites.items()
        if node not in known and any(site.containers[own].runs for own in docker.belonging_to(name, site.containers))
    )
    summary = f"{name} is already running on {listed(nodes)}, though this panel has no record of it."
    return [Result("deployment.running", "fail", nodes, summary, f"Stop {name} first.")] if nodes else []


def _deploy(run: Run, name: str, plan: LaunchPlan, params: Launch) -> None:
    nodes = [rank.node for rank in plan.ranks]
    for earlier, held in copies.holdings(run, name).items():
        if earlier.state == State.FAILED and (not params.nodes or set(earlier.nodes) & set(nodes)):
            gone, failed = copies.remove(run, "", name, elsewhere := [node for node in held if node not in nodes])
            if gone:
                upkeep_of_ranks.after_stop(run, earlier, [node for node in elsewhere if node not in failed])
    deployment = run.cluster.deployments.create(
        recipe=name,
        model=plan.service.recipe.model,
        endpoint=plan.endpoint,
        local_url=plan.local_url,
        sealed_secrets=Deployment.seal(plan.service.api_key, plan.service.secrets, params.model_dump(mode="json")),
        ranks=run.recorder.clean(plan.ranks_json()),
        job=run.job,
        owner=placing.launcher(run.cluster, params, run.job.started_by),
    )
    bell.ring()
    run.output["deployment"] = deployment.pk
    try:
        run.save_output()
        raise_any(copies.remove(run, "", name, nodes)[1].values())
        upkeep_of_ranks.before_start(run, deployment, plan)
        starting.fence_in(run, plan)
        logs = RankLogs(run, deployment)
        outcome = logs.explain(starting.bring_up(run, name, plan, logs.hear))
    except BaseException as reason:
        cancelled = isinstance(reason, Cancelled) and not isinstance(reason, Overdue)
        run.report(*copies.take_down(run, "Clean up", deployment, State.STOPPED if cancelled else State.FAILED)[1])
        raise
    run.report(*outcome)
    if verdict_of(outcome) == "fail":
        run.report(*copies.take_down(run, "Clean up", deployment, State.FAILED)[1])
        return
    deployments.set_state(deployment, State.READY)
    upkeep_of_ranks.when_ready(run, deployment)
