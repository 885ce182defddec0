"""Shows what turning PFC and ECN on or off would change. It changes nothing."""

from cluster.results import Result
from cluster.text import listed
from tasks.flows.parts import flow_control, mending
from tasks.kinds.matrix import LosslessPreview
from tasks.run import Run


def run(run: Run, params: LosslessPreview) -> None:
    run.output |= {"needed_on": [], "diffs": []}
    changes = flow_control.changes(run, "Read", params.off)
    run.output |= {
        "needed_on": list(changes),
        "diffs": [change.describe() for change in changes.values()],
        "digest": mending.digest({name: change.mend for name, change in changes.items()}),
    }
    if changes:
        summary = f"This would change {listed(changes)}, whose links may drop for a few seconds."
    else:
        summary = (
            "Patchbay has set no PFC on any node." if params.off else "PFC and ECN are on already."
        )
    run.report(Result("lossless.preview", "info", tuple(changes), summary))
