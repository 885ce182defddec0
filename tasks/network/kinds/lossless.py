"""Makes the change to PFC and ECN that a preview showed, or refuses."""

from contextlib import suppress

from cluster.models.jobs import Job
from cluster.network import lossless
from cluster.network.wiring import Wiring
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds.matrix import Lossless, LosslessPreview
from tasks.network import flow_control
from tasks.network.flow_control import Change
from tasks.nodes import host_changes
from tasks.nodes.observe import read_links
from tasks.remote.node import Remote
from tasks.serving.in_use import refuse_if_serving

AGAIN = "Preview again."
LINK_SECONDS = 30


def run(run: Run, params: Lossless) -> None:
    preview = run.cluster.jobs.filter(
        pk=params.preview, kind=LosslessPreview.kind, state=Job.State.PASSED
    ).first()
    if not (preview and preview.output["needed_on"]):
        raise Problem(
            "lossless.preview",
            f"Job {params.preview} is no preview of a change to PFC and ECN.",
            AGAIN,
        )
    off, wiring = bool(preview.params.get("off")), run.cluster.wiring()
    changes = flow_control.changes(run, "Read", off)
    if (
        host_changes.digest({name: change.mend for name, change in changes.items()})
        != preview.output["digest"]
    ):
        summary = (
            "The nodes have changed since the preview, so the change would not be the one that was"
            " shown."
        )
        raise Problem("lossless.preview", summary, AGAIN)
    refuse_if_serving(run, list(changes), "the change", params.force)
    run.output |= {"diffs": preview.output["diffs"], "lossless": not off}
    run.save_output()
    run.check()
    run.cluster.mark_changed()
    with run.shielded():  # a cancel must not leave a port half set
        done, failed = run.attempt(
            "Change", lambda remote: _change(remote, changes[remote.name]), changes
        )
    run.report(*(problem.result for problem in failed.values()))
    faults = run.each(
        "Prove", lambda remote: _prove(run, remote, changes[remote.name], wiring, off), done
    )
    run.report(*filter(None, faults.values()))
    proven = [name for name, fault in faults.items() if not fault]
    if proven:
        state = "back as they were" if off else "on, now and after every boot,"
        summary = (
            f"PFC and ECN are {state} on {listed(proven)}. The switch must match: validate to see"
            " that it does."
        )
        run.report(Result("lossless.done", "pass", tuple(proven), summary))


def _change(remote: Remote, change: Change) -> None:
    """A first change that fails midway is taken back, since its record of the earlier settings goes with the file."""
    try:
        host_changes.carry_out(remote, change.node, change.mend)
    except Problem as problem:
        if change.mend.before == {lossless.UNIT_PATH: None}:
            with suppress(Problem):
                flow_control.take_back(remote, change)
        summary = problem.result.summary.replace("The repair", "The change", 1)
        raise Problem("lossless.failed", summary, problem.result.fix, [remote.name]) from None


def _prove(run: Run, remote: Remote, change: Change, wiring: Wiring, off: bool) -> Result | None:
    """Setting PFC can restart a link."""
    linked = {
        function.name for function in change.node.functions.values() if function.interface.carrier
    }
    for _ in range(LINK_SECONDS * 4):
        down = linked - {one.name for one in read_links(remote).interfaces.values() if one.carrier}
        if not down:
            break
        run.sleep(0.25)
    else:
        summary = (
            f"On {remote.name}, {listed(sorted(down))} had no link {LINK_SECONDS} s after the"
            " change."
        )
        return Result(
            "lossless.done",
            "fail",
            (remote.name,),
            summary,
            "Turn PFC off again, and reboot the node.",
        )
    if flow_control.change_of(remote, wiring, off).mend:
        summary = f"{remote.name} took the commands, and does not show the settings."
        fix = "Look for another owner of them, such as lldpad or DCBX in the card's firmware."
        return Result("lossless.done", "fail", (remote.name,), summary, fix)
    return None
