"""Backs the switches up, arms their reverts, changes them, proves that nothing was lost, and confirms."""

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
from cluster.results import Problem, Problems, Result, results_of
from cluster.text import listed
from tasks.jobs.output import Json
from tasks.jobs.previewed import ApplyKind, PreviewKind, PreviewOutput
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import cables, switch_reading
from tasks.network.switch_commit import POLL_SECONDS, Guarded
from tasks.remote.routeros import Login
from tasks.serving.in_use import refuse_if_serving

SETTLE_SECONDS = 40  # a link trains in about ten, and spanning tree may take thirty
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
        guards = [
            Guarded(run, proposal.logins[name], edits, self.revert_after)
            for name, edits in proposal.changes.items()
        ]

        def on_each(step: str, work: Callable[[Guarded], None]) -> None:
            run.spread_all(step, {guard.login.name: partial(work, guard) for guard in guards})

        on_each("Back up", Guarded.back_up)
        run.output.switch_change = change.BACKUP
        run.save_output()
        try:
            on_each("Arm the revert", Guarded.arm)
            on_each("Change", Guarded.make)
            after = _prove(
                run,
                proposal,
                min(guard.deadline for guard in guards) - CONFIRM_SHARE * self.revert_after,
            )
            with run.shielded():
                on_each("Confirm", Guarded.confirm)
        except Problem as problem:
            run.report(*results_of(problem))
            _go_back(run, guards)
            return
        except BaseException:
            _go_back(run, guards)
            raise
        run.output.changed_switches = list(proposal.changes)
        run.cluster.mark_changed()
        summary = (
            f"{listed(proposal.changes)} took the change. What was there before is in"
            f" {change.BACKUP}.backup."
        )
        left = (replace(result, status="warn") for result in misconfigurations.results(after))
        run.report(*left, Result("switch.apply", "pass", tuple(run.nodes), summary))


def _propose(run: Run, lossless: bool | None) -> Proposal:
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
    return Proposal(logins, nodes, survey, change.changes(survey, lossless))


def _prove(run: Run, proposal: Proposal, deadline: float) -> Survey:
    """Waits for links to come up and faults to go. Only a loss undoes the change: a fault that stays is reported."""
    deadline = min(deadline, time.monotonic() + SETTLE_SECONDS)
    run.mark("Prove", proposal.changes, "running")
    before = misconfigurations.results(proposal.survey)
    while True:
        nodes = switch_reading.hear_nodes(run)
        after = switch_reading.survey(run, proposal.logins, nodes)
        losses = _losses(proposal, after)
        gone = [name for name in proposal.nodes if name not in nodes]
        if gone:
            fix = (
                "If the panel reaches it through a port that the change touches, give it another"
                " way in."
            )
            losses.append(
                Result(
                    "switch.lost", "fail", tuple(gone), f"{listed(gone)} stopped answering.", fix
                )
            )
        unsettled = after.unlinked or any(
            r not in before and not r.repair for r in misconfigurations.results(after)
        )
        if not (losses or unsettled) or time.monotonic() > deadline:
            break
        run.sleep(POLL_SECONDS)
    run.mark("Prove", proposal.changes, "failed" if losses else "done")
    if losses:
        raise Problems(losses)
    return after


def _losses(proposal: Proposal, after: Survey) -> list[Result]:
    found = []
    for name, now in after.switches.items():
        was = proposal.survey.switches[name].ports.values()
        if now.trouble:
            fix = (
                "Its management may not cross the link between the switches: put its address on the"
                " bridge."
            )
            found.append(
                Result(
                    "switch.lost", "fail", (), f"{name} stopped answering after the change.", fix
                )
            )
        elif dark := [
            port.label for port in was if port.linked and not now.ports.get(port.name, port).linked
        ]:
            summary = f"After the change, {name} had no link any more in {listed(dark)}."
            found.append(
                Result(
                    "switch.lost", "fail", (), summary, "See that the cable there is made for 200G."
                )
            )
        elif ignored := [edit for edit in proposal.changes.get(name, ()) if not edit.holds(now)]:
            summary = f"{name} did not keep this: {ignored[0].command}"
            found.append(
                Result(
                    "switch.lost", "fail", (), summary, "Run it on the switch's console to see why."
                )
            )
    return found


def _go_back(run: Run, guards: list[Guarded]) -> None:
    with run.shielded():
        back, _ = run.spread("Revert", {guard.login.name: guard.go_back for guard in guards})
    restored = [name for name, is_back in back.items() if is_back]
    if restored:
        run.report(
            Result(
                "switch.revert",
                "info",
                (),
                f"The earlier settings are in place on {listed(restored)}.",
            )
        )
    unsure = [name for name, is_back in back.items() if not is_back]
    if unsure:
        fix = (
            f"On its console, run `/system backup load name={change.BACKUP}.backup`, which"
            " reboots it."
        )
        run.report(
            Result("switch.revert", "fail", (), f"{listed(unsure)} was not seen to revert.", fix)
        )
        run.cluster.mark_changed()
