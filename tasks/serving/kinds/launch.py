"""Launches a recipe, and returns once the model has answered a real request."""

import shlex

from cluster.results import Result, verdict_of
from cluster.serving.artifacts.inventory import ArtifactInventory
from cluster.serving.launch.plan import LaunchPlan, plan_launch
from tasks.jobs import turns
from tasks.jobs.run import Run
from tasks.kinds import Launch
from tasks.serving.artifacts import supply
from tasks.serving.kinds import list_models
from tasks.serving.launch import deploying, readiness, selection
from tasks.serving.launch.selection import Choice
from tasks.validation.verdict import require_fresh


def run(run: Run, params: Launch) -> None:
    reported: list[Result] = []
    for rounds_left in range(
        supply.ROUNDS, -1, -1
    ):  # other jobs run while files arrive, so each round starts anew
        choice = selection.choose(run, params)
        plan, stock, findings = _preflight(run, choice)
        reported = _report(run, findings, reported)
        goes_on = not params.dry_run and verdict_of(findings) != "fail"
        if stock.is_complete or not goes_on:
            break
        if not rounds_left:
            raise supply.still_lacking(plan.service, stock)
        with turns.aside(run, nodes := choice.route.group.nodes):
            try:
                supply.bring(run, plan.service, nodes, stock)
            finally:
                list_models.refresh(run)
    for rank in plan.ranks:
        run.log(
            f"Rank {rank.rank}: {shlex.join(run.recorder.clean(rank.calls[0].argv))}", rank.node
        )
    if goes_on:
        supply.arrange(run, plan, stock)
        deploying.deploy(run, choice, plan)
        list_models.refresh_if_without(run, plan)


def _preflight(run: Run, choice: Choice) -> tuple[LaunchPlan, ArtifactInventory, list[Result]]:
    name, service, nodes = choice.name, choice.route.service, choice.route.group.nodes
    require_fresh(run, list(nodes), slow_will_do=bool(run.job.params.get("relaunch")))
    stock = supply.survey(run, service, nodes, "Preflight")
    sites = {node: stock.sites[node] for node in nodes}
    plan = plan_launch(name, choice.route, sites, run.nodes[nodes[0]].address, choice.files)
    run.output |= {
        "endpoint": plan.endpoint,
        "ranks": plan.ranks_json(),
        "transport": plan.transport.name,
    }
    run.output["models"] = [one.name for one in service.weights]
    findings = [*supply.preflight(run, name, plan, stock), *selection.strangers(run, name, sites)]
    findings += [*readiness.of_hosts(run, plan, sites), *readiness.of_endpoint(plan)]
    findings += readiness.of_contents(run, plan, set(nodes) - set(stock.without_image))
    return plan, stock, findings


def _report(run: Run, findings: list[Result], earlier: list[Result]) -> list[Result]:
    """Reports what is new since an earlier round, and withdraws the problems that have gone. Returns what stands."""
    now, before = ({(one.key, one.status) for one in results} for results in (findings, earlier))
    gone = [one for one in earlier if one.is_problem and (one.key, one.status) not in now]
    run.results = [one for one in run.results if one not in gone]
    run.report(*(new := [one for one in findings if (one.key, one.status) not in before]))
    return [one for one in earlier if one not in gone] + new
