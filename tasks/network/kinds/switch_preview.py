"""Reads the switches, and shows what would be changed on them. It changes nothing there."""

from contextlib import suppress
from typing import NamedTuple

from cluster.network.switches import change, misconfigurations
from cluster.network.switches.edits import Edit
from cluster.network.switches.facts import SCHEDULER
from cluster.network.switches.survey import Survey
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Problems, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds.switches import SwitchPreview
from tasks.network import cables, switch_reading
from tasks.remote.routeros import Login


class Proposal(NamedTuple):
    logins: dict[str, Login]
    nodes: Facts
    survey: Survey
    changes: dict[str, list[Edit]]


def run(run: Run, params: SwitchPreview) -> None:
    proposal = propose(run, params.lossless)
    found = misconfigurations.results(proposal.survey)
    run.output["findings"] = [result.to_json() for result in found]
    if proposal.changes:
        summary = f"The change would touch {listed(proposal.changes)}."
    elif not any(proposal.survey.fabric_ports(facts) for facts in proposal.survey.read):
        summary = (
            f"No node of {run.cluster} was found on {listed(proposal.logins)}, so there is nothing"
            " to change."
        )
    else:
        summary = f"No setting needs to change on {listed(proposal.logins)}."
    run.report(Result("switch.preview", "info", (), summary))


def propose(run: Run, lossless: bool | None) -> Proposal:
    run.output |= {"changed_switches": [], "switch_diffs": []}
    logins = switch_reading.logins(run)
    if not logins:
        fix = "Add it under Switches, or with `patchbay switch add`."
        raise Problem("switch.none", f"{run.cluster} has no switch that Patchbay logs in to.", fix)
    nodes = switch_reading.hear_nodes(run, "Read")
    with suppress(
        Problem
    ):  # a node whose ports are switched off sends nothing, so the switch would not know it
        if cables.wake_ports(run, nodes) is not nodes:
            nodes = switch_reading.hear_nodes(run)
    survey = switch_reading.survey(run, logins, nodes, "Read")
    unread = [facts.trouble for facts in survey.switches.values() if facts.trouble]
    if unread:
        raise Problems(unread)
    switch_reading.log_ports(run, survey)
    busy = [facts.name for facts in survey.read if facts.row(SCHEDULER, {"name": change.REVERT})]
    if busy:
        fix = (
            f"Wait for that. To keep the change, remove the scheduler's entry {change.REVERT}"
            " there."
        )
        raise Problem(
            "switch.reverting",
            f"{listed(busy)} will soon take back an earlier, unconfirmed change.",
            fix,
        )
    changes = change.changes(survey, lossless)
    diffs = [change.describe(name, edits) for name, edits in changes.items()]
    run.output |= {
        "changed_switches": list(changes),
        "switch_diffs": diffs,
        "digest": change.digest(changes),
    }
    return Proposal(logins, nodes, survey, changes)
