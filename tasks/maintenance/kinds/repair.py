"""Makes the change that a preview showed, or refuses."""

from cluster.models.jobs import Job
from cluster.results import Problem, Result
from cluster.text import listed
from cluster.validation.checks.host.host_keys import REPAIR as HOST_KEYS
from cluster.validation.checks.repairs import SETTINGS
from tasks.jobs.run import Run
from tasks.kinds.repair import Repair, RepairPreview
from tasks.maintenance import host_keys
from tasks.nodes import host_changes


def run(run: Run, params: Repair) -> None:
    run.output["repaired"] = []
    preview = run.cluster.jobs.filter(
        pk=params.preview, kind=RepairPreview.kind, state=Job.State.PASSED
    ).first()
    if not preview:
        summary = f"Job {params.preview} is no finished preview of a repair of {run.cluster}."
        raise Problem("repair.preview", summary, "Preview again.")
    if not preview.output["needed_on"]:
        raise Problem(
            "repair.preview",
            f"Job {params.preview} found nothing to repair.",
            "Revalidate to see what is left.",
        )
    setting, nodes = SETTINGS[preview.output["setting"]], run.members(preview.output["needed_on"])
    evidence = host_changes.look(run, nodes, "Read")
    mends = host_changes.plan(run, setting, evidence, nodes)
    if host_changes.digest(mends) != preview.output["digest"]:
        summary = (
            "The nodes have changed since the preview, so the change would not be the one that was"
            " shown."
        )
        raise Problem("repair.preview", summary, "Preview again.")
    run.output |= {key: preview.output[key] for key in ("setting", "diffs")}
    run.check()
    run.cluster.mark_changed()
    if preview.output["setting"] == HOST_KEYS:
        host_keys.replace(run, evidence.facts, nodes)
        return
    with run.shielded():  # a cancel must not leave a file written and its command not run
        done, failed = run.attempt(
            "Repair",
            lambda r: host_changes.carry_out(r, evidence.facts[r.name], mends[r.name]),
            nodes,
        )
        run.report(*(problem.result for problem in failed.values()))
        left = (
            host_changes.plan(run, setting, host_changes.look(run, list(done), "Prove"), list(done))
            if done
            else {}
        )
    if left:
        summary = f"The change was made on {listed(left)}, but the fault is still there."
        run.report(
            Result(
                "repair.done", "fail", tuple(left), summary, "Validate, and mend the rest by hand."
            )
        )
    repaired = [name for name in done if name not in left]
    if repaired:
        run.output["repaired"] = repaired
        summary = f"{setting.title}: done on {listed(repaired)}. {setting.afterwards}".strip()
        if setting.awaits_reboot:
            run.report(Result("repair.done", "info", tuple(repaired), summary, repair="reboot"))
        else:
            run.report(Result("repair.done", "pass", tuple(repaired), summary))
