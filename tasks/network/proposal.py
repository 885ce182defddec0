"""Works out the network change for a cluster. A preview stops there; an apply goes on."""

from dataclasses import dataclass

from cluster.network import growth
from cluster.network.addresses import diffs, lan
from cluster.network.addresses.change import CORRECT_FILE, Change, change_for
from cluster.network.addresses.proposal import Situation, Source, choose
from cluster.network.cabling.advice import advise
from cluster.network.plan import Plan
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Problems
from cluster.validation.checks.network.cables import wiring_faults
from tasks.agent.guard import PENDING
from tasks.jobs.output import Json
from tasks.jobs.previewed import PreviewOutput
from tasks.jobs.run import Run, raise_any
from tasks.network import cables, pings, planned
from tasks.network.commit_confirm import NetworkChangeOutput
from tasks.nodes.observe import read_facts
from tasks.remote.node import Remote


@dataclass(frozen=True)
class Proposal:
    wiring: Wiring
    facts: Facts
    plan: Plan
    changes: dict[str, Change]  # only of the nodes that change

    def content(self) -> object:
        return [self.plan.to_json(), {name: vars(change) for name, change in self.changes.items()}]


class ProposalOutput(NetworkChangeOutput, PreviewOutput):
    always_stored = ("changed", "ssh_changed")

    plan: Json = {}
    addresses: list[Json] = []  # what becomes of each address
    adoptable: bool = False  # whether the nodes' present addresses work and can be kept
    diffs: list[Json] = []
    ssh_changed: list[str] = []

    def nodes_to_change(self) -> list[str]:
        return self.changed


def propose(
    run: Run[ProposalOutput],
    source: Source,
    plan: Plan | None,
    within: str = "",
    frozen: bool = False,
) -> Proposal:
    """With `frozen`, the plan is one that was previewed, and is taken as it is."""
    facts = run.each(
        "Read", lambda remote: read_facts(remote, more_as_root=Request(files=(PENDING,)))
    )
    refuse_pending(facts)
    wiring = _wiring(run, facts)
    numbers = {name: node.number for name, node in run.nodes.items()}
    stored = run.cluster.plan()
    situation = Situation(wiring, facts, numbers, stored or planned.addresses_of(run.cluster))
    sound = bool(wiring.ends) and not any(
        flaw.status == "fail" for flaw in situation.flaws_of_found
    )
    adoptable = sound and not pings.silent_links(run, wiring, facts)
    chosen, warnings = choose(situation, "edited" if frozen else source, plan, adoptable, within)
    chosen = plan if frozen and plan else chosen
    run.report(*warnings)
    changes, problems = {}, []
    for name, node in facts.items():
        try:
            changes[name] = change_for(
                node, chosen, facts, stored, name in lan.switched_nodes(wiring)
            )
        except Problem as problem:
            problems.append(problem)
    raise_any(problems)
    proposal = Proposal(
        wiring, facts, chosen, {name: change for name, change in changes.items() if change}
    )
    run.each(
        "Try netplan", lambda remote: _try_netplan(remote, changes[remote.name]), proposal.changes
    )
    run.output.plan = chosen.to_json()
    run.output.addresses = [
        fate.to_json() for fate in growth.fates(stored or situation.found, chosen)
    ]
    run.output.adoptable = adoptable
    run.output.diffs = [
        {"node": name, **diffs.describe(change)} for name, change in proposal.changes.items()
    ]
    return proposal


def _try_netplan(remote: Remote, change: Change) -> None:
    """Raises unless the node's own netplan takes its files as they would be after the change."""
    reason = remote.call("try_netplan", True, files=change.files)
    if reason:
        summary = f"netplan on {remote.name} would refuse its files: {reason}"
        raise Problem("network.files", summary, CORRECT_FILE, [remote.name])


def refuse_pending(facts: Facts) -> None:
    fix = "Wait: the node undoes it by itself at its deadline."
    raise_any(
        Problem(
            "network.pending",
            f"An earlier change on {name} has been neither confirmed nor undone.",
            fix,
            [name],
        )
        for name, node in facts.items()
        if PENDING in node.raw.files
    )


def _wiring(run: Run, facts: Facts) -> Wiring:
    """The stored cables, once they are seen to be plugged in: addresses for any others could not answer."""
    wiring = run.cluster.wiring()
    if not wiring.cables and len(wiring.nodes) > 1:
        fix = f"Find the cables first: patchbay discover {run.cluster}"
        raise Problem("cables.missing", f"No cables are recorded for {run.cluster}.", fix)
    ends = (end for cable in wiring.cables for end in cable.ends)  # an empty port may well be down
    awake = all(
        f.interface.enabled
        for end in ends
        for f in facts[end.node].functions.values()
        if f.port == end.port
    )
    faults = [result for result in advise(wiring) if result.check == "cables.loop"]
    faults += wiring_faults(wiring, cables.find_wiring(run, facts, wiring), facts) if awake else []
    failures = [fault for fault in faults if fault.status == "fail"]
    if failures:
        raise Problems(failures)
    return wiring
