"""Reads the nodes and works out a cluster's network change, for both preview and apply."""

from dataclasses import dataclass

from cluster.network import growth
from cluster.network.addresses import diffs
from cluster.network.addresses.change import CORRECT_FILE, Change, change_for
from cluster.network.addresses.proposal import NetworkState, Source, choose
from cluster.network.cabling.advice import advise
from cluster.network.plan import Plan
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Request
from cluster.results import Problem, Problems, verdict_of
from cluster.validation.checks.network.cables import wiring_faults
from tasks.agent.guard import PENDING
from tasks.jobs.output import Json
from tasks.jobs.previewed import PreviewOutput
from tasks.jobs.run import Run, raise_any
from tasks.network import cables, pings, planned
from tasks.network.commit_confirm import NetworkChangeOutput
from tasks.nodes.observe import read_network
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
    adoptable: bool = False  # whether the nodes' current addresses work and can be kept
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
    """Return the change, and put it into the output. A `frozen` plan is taken as previewed."""
    pending = Request(files=(PENDING,))
    facts = run.each("Read", lambda remote: read_network(remote, more_as_root=pending))
    refuse_pending(facts)
    wiring = _wiring(run, facts)
    numbers = {name: node.number for name, node in run.nodes.items()}
    stored = run.cluster.plan()
    network = NetworkState(wiring, facts, numbers, stored or planned.addresses_of(run.cluster))
    sound = bool(wiring.ends) and verdict_of(network.faults_of_current) != "fail"
    adoptable = sound and not pings.silent_links(run, wiring, facts)
    chosen, warnings = choose(network, "edited" if frozen else source, plan, adoptable, within)
    chosen = plan if frozen and plan else chosen
    run.report(*warnings)
    changes, problems = {}, []
    for name, node in facts.items():
        try:
            changes[name] = change_for(node, chosen, facts, stored, name in wiring.switched_nodes)
        except Problem as problem:
            problems.append(problem)
    raise_any(problems)
    proposal = Proposal(
        wiring, facts, chosen, {name: change for name, change in changes.items() if change}
    )
    run.each(
        "Check files", lambda remote: _try_netplan(remote, changes[remote.name]), proposal.changes
    )
    run.output.plan = chosen.to_json()
    run.output.addresses = [
        change.to_json() for change in growth.address_changes(stored or network.current, chosen)
    ]
    run.output.adoptable = adoptable
    run.output.diffs = [
        {"node": name, **diffs.describe(change)} for name, change in proposal.changes.items()
    ]
    return proposal


def _try_netplan(remote: Remote, change: Change) -> None:
    """Raise unless the node's own netplan accepts its files as they would be after the change."""
    reason = remote.call("try_netplan", True, files=change.files)
    if reason:
        summary = f"netplan on {remote.name} would refuse its files: {reason}"
        raise Problem("network.files", summary, CORRECT_FILE, [remote.name])


def refuse_pending(facts: Facts) -> None:
    fix = "Wait: the node undoes it by itself at its deadline."
    summary = "An earlier change on {} has been neither confirmed nor undone."
    names = (name for name, node in facts.items() if PENDING in node.raw.files)
    raise_any(Problem("network.pending", summary.format(name), fix, [name]) for name in names)


def _wiring(run: Run, facts: Facts) -> Wiring:
    """Return the stored cables. Raise unless they are plugged in, or no address could answer."""
    wiring = run.cluster.wiring()
    if not wiring.cables and len(wiring.nodes) > 1:
        fix = "Record the cables first, on the Cables page."
        raise Problem("cables.missing", f"No cables are recorded for {run.cluster}.", fix)
    ends = (end for cable in wiring.cables for end in cable.ends)  # an empty port may well be down
    all_up = all(half.enabled for end in ends for half in facts[end.node].halves_of(end.port))
    faults = [result for result in advise(wiring) if result.check == "cables.loop"]
    if all_up:
        faults += wiring_faults(wiring, cables.find_wiring(run, facts, wiring), facts)
    failures = [fault for fault in faults if fault.status == "fail"]
    if failures:
        raise Problems(failures)
    return wiring
