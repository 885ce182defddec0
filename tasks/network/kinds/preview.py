"""Shows what an apply would change. It changes nothing, on the nodes or in the panel."""

from cluster.network.addresses.addressing import read_plan
from cluster.results import Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds import Preview
from tasks.network.proposal import propose
from tasks.nodes import trust


def run(run: Run, params: Preview) -> None:
    run.output["changed"] = []
    typed = read_plan(params.plan, run.cluster.plan()) if params.plan else None
    proposal = propose(run, params.source, typed, params.within)
    changed = run.output["changed"] = list(proposal.changes)
    run.output["ssh_changed"] = trust.introduce(run, proposal.facts, proposal.plan, dry_run=True)
    if changed:
        summary = f"The plan would change the network of {listed(changed)}."
    elif proposal.plan.origin == "adopted":
        summary = "The network that is there works, and can be adopted untouched."
    else:
        summary = "Every node's network follows the plan already."
    run.report(Result("network.preview", "info", tuple(changed), summary))
