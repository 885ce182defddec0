"""Brings every node's fabric to the address plan."""

import time
from functools import partial
from typing import Any

from cluster.models.jobs import Job
from cluster.models.network import current_address_plan
from cluster.models.nodes import Cluster
from cluster.network.addresses.addressing import read_plan
from cluster.network.plan import Plan
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds import Apply, Preview
from tasks.network import pings
from tasks.network.commit_confirm import Wanted, change_network
from tasks.network.proposal import Proposal, propose
from tasks.nodes import trust
from tasks.nodes.observe import read_links, remember
from tasks.serving.in_use import refuse_if_serving

PROOF_SECONDS = 15  # a new MTU bounces a real link, which then takes several seconds to train


def run(run: Run, params: Apply) -> None:
    run.output |= {"changed": [], "ssh_changed": []}
    proposal = _as_previewed(run, params.preview) if params.preview else _as_asked(run, params)
    remember(run, proposal.facts)
    if proposal.changes:
        refuse_if_serving(run, list(proposal.changes), "the apply", params.force)
        wanted = {
            name: Wanted(change.state(), change.before) for name, change in proposal.changes.items()
        }
        if not change_network(run, wanted, params.rollback_after, partial(_prove, run, proposal)):
            return
    record(run.cluster, run.output)
    if proposal.changes:
        what = "link and route" if proposal.plan.routes else "link"
        summary = f"{listed(proposal.changes)} took the plan, and every {what} answers."
    elif proposal.plan.origin == "adopted":
        summary = "The network that was there works, and is adopted untouched."
    else:
        summary = "Every node's network follows the plan already. Nothing was changed."
    run.report(Result("network.apply", "pass", tuple(run.nodes), summary))
    with run.shielded():  # the change stands, so the job must not end as cancelled
        run.output["ssh_changed"] = trust.introduce(run, proposal.facts, proposal.plan)


def _as_asked(run: Run, params: Apply) -> Proposal:
    typed = read_plan(params.plan, run.cluster.plan()) if params.plan else None
    return propose(run, params.source, typed, params.within)


def _as_previewed(run: Run, job_id: int) -> Proposal:
    preview = run.cluster.jobs.filter(pk=job_id, kind=Preview.kind, state=Job.State.PASSED).first()
    if not preview:
        raise Problem(
            "network.preview",
            f"Job {job_id} is no finished preview of {run.cluster}.",
            "Preview again.",
        )
    proposal = propose(run, "edited", Plan.from_json(preview.output["plan"]), frozen=True)
    if proposal.digest != preview.output["digest"]:
        summary = (
            "The nodes have changed since the preview, so the change would not be the one that was"
            " shown."
        )
        raise Problem("network.preview", summary, "Preview again.")
    return proposal


def _prove(run: Run, proposal: Proposal, deadline: float) -> list[Result]:
    deadline = min(deadline, time.monotonic() + PROOF_SECONDS)
    run.mark("Ping", run.nodes, "running")

    def look() -> list[Result]:
        facts = run.each("", read_links)
        return pings.silent_links(run, proposal.wiring, facts) or pings.silent_routes(
            run, proposal.plan, facts
        )

    while (faults := look()) and time.monotonic() < deadline:
        run.sleep(0.3)
    for name in run.nodes:
        run.mark(
            "Ping", [name], "failed" if any(name in fault.nodes for fault in faults) else "done"
        )
    return faults


def record(cluster: Cluster, output: dict[str, Any]) -> None:
    """Stores the outcome once all nodes have confirmed. It may be called twice."""
    current, change = current_address_plan(cluster), output.get("change", "")
    if current is None or current.plan != output["plan"] or change not in ("", current.change):
        cluster.address_plans.create(
            plan=output["plan"], change=change, changed_nodes=output["changed"]
        )
        cluster.mark_changed()
