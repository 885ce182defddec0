"""The commands that repair a setting and that update nodes."""

from typing import Any

from click import argument

from cluster.text import listed
from web.core.cli import previews, terminal, text
from web.core.cli.commands import (
    cluster_argument,
    command,
    dry_run_option,
    flag,
    nodes_option,
    yes_option,
)
from web.core.cli.report import Output, Report
from web.jobs.cli import override_option, run_job


@command()
@cluster_argument
@argument("setting")
@nodes_option()
@dry_run_option
@yes_option
@override_option
def repair(cluster: str, dry_run: bool, yes: bool, **params: Any) -> Report | Output:
    """Show how a setting would be repaired, then repair it."""
    preview = run_job(cluster, "repair_preview", params)

    def apply() -> Report:
        return run_job(cluster, "repair", {"preview": preview["job"]})

    return previews.confirm_and_apply(preview, apply, dry_run, yes, repaired=[])


@command()
@cluster_argument
@nodes_option()
@flag("--dry-run", help="Only list the updates that are available.")
@yes_option
@flag("--skip-firmware", help="Leave the firmware alone.")
@flag("--allow-bad-kernel", help="Install a kernel that is known to be bad.")
@flag("--quick", help="Do not measure bandwidth.")
@flag("--full", help="Measure bandwidth first, and after each node. This is the default.")
@flag("--force", help="Go ahead even while a model runs that Patchbay cannot bring back.")
@override_option
def update(
    cluster: str, dry_run: bool, yes: bool, quick: bool, full: bool, **params: Any
) -> Report | Output:
    """Update the OS and firmware, one node at a time."""
    if dry_run or not yes:
        scope = {"nodes": params["nodes"], "skip_firmware": params["skip_firmware"]}
        available = run_job(cluster, "offers", scope)
        due = [offer["node"] for offer in available.get("offers", ()) if offer["has_work"]]
        if dry_run or available["verdict"] == "error" or not due:
            return available
        terminal.say("\n".join([*text.problems(available), *text.notes(available)]))
        terminal.confirm(
            f"Update and reboot {listed(due)} in turn? Their models are stopped and brought back."
        )
        params["nodes"] = due
    job = run_job(cluster, "update", params | {"full": full or not quick})
    return text.with_sections(
        job, changes=lambda changes: ["Changed:", *(f"  {change}" for change in changes)]
    )
