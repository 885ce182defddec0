"""The jobs that preview turning PFC and ECN on or off on the nodes, and make that change."""

from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from cluster.network import lossless
from cluster.network.wiring import Wiring
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.output import Json
from tasks.jobs.previewed import PREVIEW_ID, ApplyKind, PreviewKind
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.network import flow_control
from tasks.network.flow_control import Change
from tasks.nodes import host_changes
from tasks.nodes.host_changes import HostChangesOutput
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote
from tasks.serving.in_use import refuse_if_serving

LINK_SECONDS = 30


class LosslessOutput(HostChangesOutput):
    always_stored = ("needed_on", "diffs")

    lossless: bool | None = None  # what it was set to


class LosslessPlan(NamedTuple):
    off: bool
    changes: dict[str, Change]

    def content(self) -> list[Json]:
        return [change.describe() for change in self.changes.values()]


@register("lossless_preview")
class LosslessPreview(PreviewKind[LosslessOutput, LosslessPlan]):
    """Shows what turning PFC and ECN on or off on the nodes would change."""

    label = "Preview PFC and ECN"

    off: bool = Field(default=False, description="Undo it instead.")

    @property
    def title(self) -> str:
        return f"Preview: turn PFC and ECN {'off' if self.off else 'on'}"

    def make_plan(self, run: Run[LosslessOutput]) -> LosslessPlan:
        return LosslessPlan(self.off, flow_control.changes(run, "Read", self.off))

    def plan_again(self, run: Run[LosslessOutput], shown: LosslessOutput) -> LosslessPlan:
        if not shown.needed_on:
            raise Problem(
                "lossless.preview", "The preview found nothing to change.", "Preview again."
            )
        return self.make_plan(run)

    def show(self, run: Run[LosslessOutput], plan: LosslessPlan) -> None:
        run.output.needed_on = list(plan.changes)
        run.output.diffs = plan.content()
        if plan.changes:
            summary = (
                f"This would change {listed(plan.changes)}, whose links may drop for a few seconds."
            )
        elif self.off:
            summary = "Patchbay has set no PFC on any node."
        else:
            summary = "PFC and ECN are on already."
        run.report(Result("lossless.preview", "info", tuple(plan.changes), summary))


@register("lossless")
class Lossless(ApplyKind[LosslessOutput, LosslessPlan]):
    """Makes the change to PFC and ECN that a preview showed."""

    label = "Change PFC and ECN"
    previewed_by = LosslessPreview
    refusal_check = "lossless.preview"
    disturbs_links = True
    minutes = 5

    preview: int = Field(ge=1, lt=1 << 31, description=PREVIEW_ID)
    force: bool = Field(default=False, description="Even under a running model.")

    def apply(self, run: Run[LosslessOutput], plan: LosslessPlan) -> None:
        off, changes = plan
        wiring = run.cluster.wiring()
        run.output.needed_on = list(changes)
        refuse_if_serving(run, list(changes), "the change", self.force)
        run.output.diffs = plan.content()
        run.output.lossless = not off
        run.save_output()
        run.check()
        run.cluster.mark_changed()
        with run.shielded():  # a cancel must not leave a port half set
            done, failed = run.attempt(
                "Change", lambda remote: _change(remote, changes[remote.name]), changes
            )
        run.report(*(problem.result for problem in failed.values()))
        faults = run.each(
            "Test links",
            lambda remote: _test_links(run, remote, changes[remote.name], wiring, off),
            done,
        )
        run.report(*filter(None, faults.values()))
        working = [name for name, fault in faults.items() if not fault]
        if working:
            state = "back as they were" if off else "on, now and after every boot,"
            summary = (
                f"PFC and ECN are {state} on {listed(working)}."
                " The switch must match: validate to see that it does."
            )
            run.report(Result("lossless.done", "pass", tuple(working), summary))


def _change(remote: Remote, change: Change) -> None:
    """Make one node's change. Undo a first change that fails midway.

    Its record of the earlier settings would otherwise be lost with the service's file.
    """
    try:
        host_changes.apply(remote, change.node, change.host_change)
    except Problem as problem:
        if change.host_change.before == {lossless.UNIT_PATH: None}:
            with suppress(Problem):
                flow_control.undo(remote, change)
        summary = problem.result.summary.replace("The repair", "The change", 1)
        raise Problem("lossless.failed", summary, problem.result.fix, [remote.name]) from None


def _test_links(
    run: Run, remote: Remote, change: Change, wiring: Wiring, off: bool
) -> Result | None:
    """Wait for the links, which setting PFC can restart, and check that the settings hold."""
    for _ in run.polls(LINK_SECONDS, 0.25):
        down = set(change.node.linked_names).difference(read_links(remote).linked_names)
        if not down:
            break
    if down:
        summary = (
            f"On {remote.name},"
            f" {listed(sorted(down))} had no link {LINK_SECONDS} s after the change."
        )
        fix = "Turn PFC off again, and reboot the node."
    elif flow_control.change_of(remote, wiring, off).host_change:
        summary = f"{remote.name} took the commands, and does not show the settings."
        fix = (
            "Look for something else that sets PFC, such as lldpad or DCBX in the card's firmware."
        )
    else:
        return None
    return Result("lossless.done", "fail", (remote.name,), summary, fix)
