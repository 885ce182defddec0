"""The jobs that preview an address plan, and apply it to every node."""

import time
from functools import partial

from pydantic import BaseModel, Field

from cluster.models.jobs import Job
from cluster.models.network import current_address_plan
from cluster.models.nodes import Cluster
from cluster.network.addresses.addressing import read_plan
from cluster.network.addresses.proposal import Source
from cluster.network.plan import Plan
from cluster.results import Result
from cluster.text import listed
from tasks.jobs.kind import Remedy, nodes_with_problem
from tasks.jobs.output import Json
from tasks.jobs.previewed import ApplyKind, PreviewKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import commit_confirm, pings
from tasks.network.commit_confirm import TargetState, change_network
from tasks.network.proposal import Proposal, ProposalOutput, propose
from tasks.nodes import trust
from tasks.nodes.observe import read_links, store_facts
from tasks.serving.in_use import refuse_if_serving

LINK_TEST_SECONDS = 15  # a new MTU bounces a real link, which then takes several seconds to train


class PlanChoice(BaseModel):
    source: Source = "automatic"
    plan: Json | None = Field(default=None, description="With the source `edited`.")
    within: str = Field(
        default="",
        max_length=60,
        description="Take the subnets from this range, such as 10.10.0.0/16.",
    )


@register("preview")
class Preview(PlanChoice, PreviewKind[ProposalOutput, Proposal]):
    """Shows what an apply would change. It changes nothing, on the nodes or in the panel."""

    label = "Preview the network change"

    def make_plan(self, run: Run[ProposalOutput]) -> Proposal:
        typed = read_plan(self.plan, run.cluster.plan()) if self.plan else None
        return propose(run, self.source, typed, self.within)

    def plan_again(self, run: Run[ProposalOutput], shown: ProposalOutput) -> Proposal:
        return propose(run, "edited", Plan.from_json(shown.plan), frozen=True)

    def show(self, run: Run[ProposalOutput], proposal: Proposal) -> None:
        changed = list(proposal.changes)
        run.output.changed = changed
        run.output.ssh_changed = trust.set_up_peer_ssh(
            run, proposal.facts, proposal.plan, dry_run=True
        )
        if changed:
            summary = f"The plan would change the network of {listed(changed)}."
        elif proposal.plan.origin == "adopted":
            summary = "The current addresses work, and can be kept as they are."
        else:
            summary = "Every node's network follows the plan already."
        run.report(Result("network.preview", "info", tuple(changed), summary))


@register("apply")
class Apply(PlanChoice, ApplyKind[ProposalOutput, Proposal]):
    """Gives every node's 200G ports the addresses of the plan."""

    label = "Apply the network plan"
    previewed_by = Preview
    refusal_check = "network.preview"
    disturbs_links = True
    needs_recovery = True

    rollback_after: int = Field(default=90, ge=5, le=600)
    force: bool = False

    def apply(self, run: Run[ProposalOutput], proposal: Proposal) -> None:
        store_facts(run, proposal.facts)
        if proposal.changes:
            refuse_if_serving(run, list(proposal.changes), "the apply", self.force)
            wanted = {
                name: TargetState(change.state(), change.before)
                for name, change in proposal.changes.items()
            }
            if not change_network(
                run, wanted, self.rollback_after, partial(_test_links, run, proposal)
            ):
                return
        _record(run.cluster, run.output)
        if proposal.changes:
            what = "link and route" if proposal.plan.routes else "link"
            summary = f"{listed(proposal.changes)} took the plan, and every {what} answers."
        elif proposal.plan.origin == "adopted":
            summary = "The current addresses work, and are kept as they are."
        else:
            summary = "Every node's network follows the plan already. Nothing was changed."
        run.report(Result("network.apply", "pass", tuple(run.nodes), summary))
        with run.shielded():  # the change stands, so the job must not end as cancelled
            run.output.ssh_changed = trust.set_up_peer_ssh(run, proposal.facts, proposal.plan)

    @classmethod
    def recover(cls, run: Run[ProposalOutput], interrupted: Job) -> None:
        output = cls.output_of(interrupted)
        is_recorded = run.cluster.address_plans.filter(change=output.change).exists()
        nodes = commit_confirm.recover(run, interrupted, is_recorded)
        if nodes is not None:
            _record(run.cluster, output)
            run.report(commit_confirm.change_stands(interrupted, nodes))

    @classmethod
    def remedy(cls, job: Job, original: Job) -> Remedy | None:
        nodes = nodes_with_problem(job, "network.restore")
        return Remedy(f"Bring {listed(nodes)} to the address plan", Apply()) if nodes else None


def _record(cluster: Cluster, output: ProposalOutput) -> None:
    """Store the plan once all nodes have confirmed it. A second call changes nothing."""
    current = current_address_plan(cluster)
    if current is None or current.plan != output.plan or output.change not in ("", current.change):
        cluster.address_plans.create(
            plan=output.plan, change=output.change, changed_nodes=output.changed
        )
        cluster.mark_changed()


def _test_links(run: Run, proposal: Proposal, deadline: float) -> list[Result]:
    deadline = min(deadline, time.monotonic() + LINK_TEST_SECONDS)
    run.mark("Ping", run.nodes, "running")

    def find_faults() -> list[Result]:
        facts = run.each("", read_links)
        link_faults = pings.silent_links(run, proposal.wiring, facts)
        return link_faults or pings.silent_routes(run, proposal.plan, facts)

    while (faults := find_faults()) and time.monotonic() < deadline:
        run.sleep(0.3)
    for name in run.nodes:
        failed = any(name in fault.nodes for fault in faults)
        run.mark("Ping", [name], "failed" if failed else "done")
    return faults
