"""Shows what turning PFC and ECN on or off would change. It changes nothing."""

from cluster.results import Result
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.kinds.matrix import LosslessPreview
from tasks.network import flow_control
from tasks.nodes import host_changes


def run(run: Run, params: LosslessPreview) -> None:
    run.output |= {"needed_on": [], "diffs": []}
    changes = flow_control.changes(run, "Read", params.off)
    run.output |= {
        "needed_on": list(changes),
        "diffs": [change.describe() for change in changes.values()],
        "digest": host_changes.digest({name: change.mend for name, change in changes.items()}),
    }
    if changes:
        summary = f"This would change {listed(changes)}, whose links may drop for a few seconds."
    else:
        summary = (
            "Patchbay has set no PFC on any node." if params.off else "PFC and ECN are on already."
        )
    run.report(Result("lossless.preview", "info", tuple(changes), summary))
