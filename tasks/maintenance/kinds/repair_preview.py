"""Shows what a repair would change. It changes nothing."""

from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.repairs import SETTINGS
from tasks.jobs.run import Run
from tasks.kinds.repair import RepairPreview
from tasks.nodes import host_changes


def run(run: Run, params: RepairPreview) -> None:
    setting, nodes = SETTINGS[params.setting], run.members(params.nodes)
    run.output |= {"setting": params.setting, "repaired": [], "needed_on": [], "diffs": []}
    evidence = host_changes.look(run, nodes, "Read")
    mends = host_changes.plan(run, setting, evidence, nodes)
    run.output |= {
        "needed_on": list(mends),
        "diffs": [
            {"node": name, "renderer": params.setting, **mend.describe()}
            for name, mend in mends.items()
        ],
        "digest": host_changes.digest(mends),
    }
    awaits = setting.awaits_reboot
    waiting = tuple(
        name
        for name in nodes
        if name not in mends and awaits and awaits(evidence.facts[name], evidence)
    )
    if mends:
        summary = f"The repair would change {listed(mends)}. {setting.afterwards}"
        run.report(Result("repair.preview", "info", tuple(mends), summary.strip()))
    if waiting:
        summary = f"The change is already made on {listed(waiting)}. {setting.afterwards}"
        run.report(Result("repair.preview", "info", waiting, summary, repair="reboot"))
    if not (mends or waiting):
        run.report(Result("repair.preview", "info", (), "No node needs this repair."))
