"""Launches a recipe, and returns once the model has answered a real request."""

import shlex

from cluster.results import verdict_of
from cluster.serving.plan import LaunchPlan, plan_launch
from tasks.flows.parts import choosing, deploying, readiness, supply
from tasks.flows.parts.verdict import require_fresh
from tasks.kinds import Launch
from tasks.run import Run


def run(run: Run, params: Launch) -> None:
    choice = choosing.choose(run, params)
    name, chosen = choice.name, choice.route
    nodes = chosen.group.nodes
    require_fresh(run, list(nodes))

    def planned(sites: supply.Sites) -> LaunchPlan:
        plan = plan_launch(name, chosen, sites, run.nodes[nodes[0]].address, choice.files)
        run.output |= {"endpoint": plan.endpoint, "ranks": plan.ranks_json(), "transport": plan.transport.name}
        return plan

    sites = supply.survey(run, chosen.service, nodes)
    plan = planned(sites)
    unseen = [node for node in nodes if chosen.service.image and not sites[node].image_id]
    findings = [*supply.preflight(run, name, plan, sites), *choosing.strangers(run, name, sites)]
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
        deploying.deploy(run, choice, plan)
