"""Shows what a repair would change. It changes nothing."""

from cluster.checks.host.repairs import SETTINGS
from cluster.results import Result
from cluster.text import listed
from tasks.flows.parts import mending
from tasks.kinds.repair import RepairPreview
from tasks.run import Run


def run(run: Run, params: RepairPreview) -> None:
    setting, nodes = SETTINGS[params.setting], run.members(params.nodes)
    run.output |= {"setting": params.setting, "repaired": [], "needed_on": [], "diffs": []}
    mends = mending.plan(run, setting, mending.look(run, nodes, "Read"), nodes)
    run.output |= {
        "needed_on": list(mends),
        "diffs": [{"node": name, "renderer": params.setting, **mend.describe()} for name, mend in mends.items()],
        "digest": mending.digest(mends),
    }
    summary = (
        f"The repair would change {listed(mends)}. {setting.afterwards}" if mends else "No node needs this repair."
    )
    run.report(Result("repair.preview", "info", tuple(mends), summary.strip()))
