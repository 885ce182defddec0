"""Backs the switches up, arms their reverts, changes them, proves that nothing was lost, and confirms."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cluster.models.jobs import Job
from cluster.network.switches import change, misconfigurations
from cluster.network.switches.survey import Survey
from cluster.results import Problem, Problems, Result, results_of
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds.switches import SwitchApply, SwitchPreview
from tasks.network import switch_reading
from tasks.network.kinds.switch_preview import Proposal, propose
from tasks.network.switch_commit import POLL_SECONDS, Guarded
from tasks.serving.in_use import refuse_if_serving

SETTLE_SECONDS = 40  # a link trains in about ten, and spanning tree may take thirty
CONFIRM_SHARE = 0.3  # of the time until the revert, kept for confirming


def run(run: Run, params: SwitchApply) -> None:
    proposal = (
        _as_previewed(run, params.preview) if params.preview else propose(run, params.lossless)
    )
    if not proposal.changes:
        summary = f"No setting needs to change on {listed(proposal.logins)}."
        run.report(
            *misconfigurations.results(proposal.survey), Result("switch.apply", "pass", (), summary)
        )
        return
    run.output["changed_switches"] = []
    refuse_if_serving(run, list(proposal.nodes), "the change of the switches", params.force)
    guards = [
        Guarded(run, proposal.logins[name], edits, params.revert_after)
        for name, edits in proposal.changes.items()
    ]

    def on_each(step: str, work: Callable[[Guarded], None]) -> None:
        run.spread_all(step, {guard.login.name: partial(work, guard) for guard in guards})

    on_each("Back up", Guarded.back_up)
    run.output["switch_change"] = change.BACKUP
    run.output["switch_diffs"] = [
        change.describe(name, edits) for name, edits in proposal.changes.items()
    ]
    run.save_output()
    try:
        on_each("Arm the revert", Guarded.arm)
        on_each("Change", Guarded.make)
        after = _prove(
            run,
            proposal,
            min(guard.deadline for guard in guards) - CONFIRM_SHARE * params.revert_after,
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
    run.output["changed_switches"] = list(proposal.changes)
    run.cluster.mark_changed()
    summary = (
        f"{listed(proposal.changes)} took the change. What was there before is in"
        f" {change.BACKUP}.backup."
    )
    left = (replace(result, status="warn") for result in misconfigurations.results(after))
    run.report(*left, Result("switch.apply", "pass", tuple(run.nodes), summary))


def _as_previewed(run: Run, job_id: int) -> Proposal:
    preview = run.cluster.jobs.filter(
        pk=job_id, kind=SwitchPreview.kind, state=Job.State.PASSED
    ).first()
    if not preview:
        summary = f"Job {job_id} is no finished check of {run.cluster}'s switches."
        raise Problem("switch.preview", summary, "Preview again.")
    proposal = propose(run, preview.params["lossless"])
    if change.digest(proposal.changes) != preview.output["digest"]:
        run.output["changed_switches"] = []
        summary = (
            "The switches have changed since the preview, so the change would not be the one that"
            " was shown."
        )
        raise Problem("switch.preview", summary, "Preview again.")
    return proposal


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
