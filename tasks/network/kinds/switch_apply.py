"""The jobs that preview and change the switches' settings.

The change backs each switch up, schedules its rollback, edits it, tests the links, and confirms.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel, Field

from cluster.network.switches import change, misconfigurations
from cluster.network.switches.edits import Edit
from cluster.network.switches.facts import SCHEDULER
from cluster.network.switches.survey import Survey
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Problems, Result
from cluster.text import listed
from tasks.jobs.output import Json
from tasks.jobs.previewed import ApplyKind, PreviewKind, PreviewOutput
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import cables, switch_reading
from tasks.network.switch_commit import POLL_SECONDS, SwitchChange
from tasks.remote.routeros import Login
from tasks.serving.in_use import refuse_if_serving

LINK_SECONDS = 40  # a link trains in about ten, and spanning tree may take thirty
CONFIRM_SHARE = 0.3  # of the time until the revert, kept for confirming


class SwitchOutput(PreviewOutput):
    always_stored = ("changed_switches", "switch_diffs")

    changed_switches: list[str] = []
    switch_diffs: list[Json] = []
    findings: list[Json] = []
    switch_change: str = ""  # the name of the backups, once they are made

    def changes_for_audit(self, passed: bool) -> Json:
        verb = "changed" if passed else "tried"
        diffs = {f"{verb} on {diff['switch']}": diff["diff"] for diff in self.switch_diffs}
        return {"changed_switches": self.changed_switches} | diffs


class Proposal(NamedTuple):
    logins: dict[str, Login]
    nodes: Facts
    survey: Survey
    changes: dict[str, list[Edit]]

    def diffs(self) -> list[Json]:
        return [change.describe(name, edits) for name, edits in self.changes.items()]

    def content(self) -> object:
        return {diff["switch"]: [diff["commands"], diff["undo"]] for diff in self.diffs()}


class LosslessChoice(BaseModel):
    lossless: bool | None = Field(
        default=None, description="Turns PFC and ECN on or off. Left out, they stay as they are."
    )


@register("switch_preview")
class SwitchPreview(LosslessChoice, PreviewKind[SwitchOutput, Proposal]):
    """Reads the switches, and shows what would be changed on them."""

    label = "Read the switches"
    uses_sudo = False  # sudo only helps: a frame from each node refreshes the switches' tables

    def make_plan(self, run: Run[SwitchOutput]) -> Proposal:
        return _propose(run, self.lossless)

    def show(self, run: Run[SwitchOutput], proposal: Proposal) -> None:
        survey = proposal.survey
        run.output.changed_switches = list(proposal.changes)
        run.output.switch_diffs = proposal.diffs()
        run.output.findings = [result.to_json() for result in misconfigurations.results(survey)]
        switches = listed(proposal.logins)
        if proposal.changes:
            summary = f"The change would touch {listed(proposal.changes)}."
        elif not any(survey.fabric_ports(facts) for facts in survey.read):
            summary = (
                f"No node of {run.cluster} was found on {switches}, so there is nothing to change."
            )
        else:
            summary = f"No setting needs to change on {switches}."
        run.report(Result("switch.preview", "info", (), summary))


@register("switch_apply")
class SwitchApply(LosslessChoice, ApplyKind[SwitchOutput, Proposal]):
    """Changes the switches. Each takes the change back by itself unless it is confirmed."""

    label = "Change the switches"
    previewed_by = SwitchPreview
    refusal_check = "switch.preview"
    subject = "switches"
    disturbs_links = True
    uses_sudo = False

    revert_after: int = Field(
        120, ge=5, le=600, description="Seconds until a switch takes back an unconfirmed change."
    )
    force: bool = False

    def apply(self, run: Run[SwitchOutput], proposal: Proposal) -> None:
        if not proposal.changes:
            summary = f"No setting needs to change on {listed(proposal.logins)}."
            run.report(
                *misconfigurations.results(proposal.survey),
                Result("switch.apply", "pass", (), summary),
            )
            return
        run.output.switch_diffs = proposal.diffs()
        refuse_if_serving(run, list(proposal.nodes), "the change of the switches", self.force)
        changes = [
            SwitchChange(run, proposal.logins[name], edits, self.revert_after)
            for name, edits in proposal.changes.items()
        ]

        def on_each(step: str, work: Callable[[SwitchChange], None]) -> None:
            run.all_in_parallel(
                step, {switch.login.name: partial(work, switch) for switch in changes}
            )

        on_each("Back up", SwitchChange.back_up)
        run.output.switch_change = change.BACKUP
        run.save_output()
        try:
            on_each("Prepare rollback", SwitchChange.arm)
            on_each("Change", SwitchChange.make)
            deadline = min(switch.deadline for switch in changes)
            after = _test_links(run, proposal, deadline - CONFIRM_SHARE * self.revert_after)
            with run.shielded():
                on_each("Confirm", SwitchChange.confirm)
        except Problem as problem:
            run.report(*problem.results)
            _roll_back(run, changes)
            return
        except BaseException:
            _roll_back(run, changes)
            raise
        run.output.changed_switches = list(proposal.changes)
        run.cluster.mark_changed()
        summary = (
            f"{listed(proposal.changes)} took the change."
            f" What was there before is in {change.BACKUP}.backup."
        )
        left = (replace(result, status="warn") for result in misconfigurations.results(after))
        run.report(*left, Result("switch.apply", "pass", tuple(run.nodes), summary))


def _propose(run: Run, lossless: bool | None) -> Proposal:
    logins = switch_reading.logins(run)
    if not logins:
        fix = "Add it, with its address and password, on the Switches page."
        raise Problem("switch.none", f"{run.cluster} has no switch that Patchbay logs in to.", fix)
    nodes = switch_reading.announce_nodes(run, "Read")
    # A node whose ports are down sends nothing, so the switch would not know it.
    with suppress(Problem):
        if cables.wake_ports(run, nodes) is not nodes:
            nodes = switch_reading.announce_nodes(run)
    survey = switch_reading.survey(run, logins, nodes, "Read")
    unread = [facts.trouble for facts in survey.switches.values() if facts.trouble]
    if unread:
        raise Problems(unread)
    switch_reading.log_ports(run, survey)
    busy = [facts.name for facts in survey.read if facts.row(SCHEDULER, {"name": change.REVERT})]
    if busy:
        fix = (
            "Wait for that."
            f" To keep the change, remove {change.REVERT} from the switch's scheduler."
        )
        summary = f"{listed(busy)} will soon take back an earlier, unconfirmed change."
        raise Problem("switch.reverting", summary, fix)
    return Proposal(logins, nodes, survey, change.changes(survey, lossless))


def _test_links(run: Run, proposal: Proposal, deadline: float) -> Survey:
    """Wait for links to come up and faults to go. Raise if anything that worked was lost.

    A fault that merely stays is reported, and does not undo the change.
    """
    deadline = min(deadline, time.monotonic() + LINK_SECONDS)
    run.mark("Test links", proposal.changes, "running")
    before = misconfigurations.results(proposal.survey)
    while True:
        nodes = switch_reading.announce_nodes(run)
        after = switch_reading.survey(run, proposal.logins, nodes)
        losses = _losses(proposal, after)
        gone = [name for name in proposal.nodes if name not in nodes]
        if gone:
            fix = (
                "If the panel reaches it through a port that the change touches,"
                " connect its management port to your LAN first."
            )
            summary = f"{listed(gone)} stopped answering."
            losses.append(Result("switch.lost", "fail", tuple(gone), summary, fix))
        new_faults = (result for result in misconfigurations.results(after) if result not in before)
        unsettled = after.unlinked or any(not result.repair for result in new_faults)
        if not (losses or unsettled) or time.monotonic() > deadline:
            break
        run.sleep(POLL_SECONDS)
    run.mark("Test links", proposal.changes, "failed" if losses else "done")
    if losses:
        raise Problems(losses)
    return after


def _losses(proposal: Proposal, after: Survey) -> list[Result]:
    losses = []
    for name, now in after.switches.items():
        linked = (port for port in proposal.survey.switches[name].ports.values() if port.linked)
        down = [port.label for port in linked if not now.ports.get(port.name, port).linked]
        ignored = [edit for edit in proposal.changes.get(name, ()) if not edit.holds(now)]
        if now.trouble:
            summary = f"{name} stopped answering after the change."
            fix = (
                "Its management traffic may not cross the link between the switches:"
                " put its address on the bridge."
            )
        elif down:
            summary = f"After the change, {name} had no link any more in {listed(down)}."
            fix = "Check that the cable there is made for 200G."
        elif ignored:
            summary = f"{name} did not keep this: {ignored[0].command}"
            fix = "Run it on the switch's console to see why."
        else:
            continue
        losses.append(Result("switch.lost", "fail", (), summary, fix))
    return losses


def _roll_back(run: Run, changes: list[SwitchChange]) -> None:
    with run.shielded():
        back, _ = run.in_parallel(
            "Roll back", {switch.login.name: switch.roll_back for switch in changes}
        )
    restored = [name for name, is_back in back.items() if is_back]
    if restored:
        summary = f"The earlier settings are in place on {listed(restored)}."
        run.report(Result("switch.revert", "info", (), summary))
    unsure = [name for name, is_back in back.items() if not is_back]
    if unsure:
        summary = f"{listed(unsure)} was not seen to revert."
        fix = (
            f"On its console, run `/system backup load name={change.BACKUP}.backup`,"
            " which reboots it."
        )
        run.report(Result("switch.revert", "fail", (), summary, fix))
        run.cluster.mark_changed()
