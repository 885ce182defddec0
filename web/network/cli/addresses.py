"""The commands that find the cables, and that change the nodes' 200G network."""

from typing import Any

from click import Choice, option

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import previews, report, terminal, text
from web.core.cli.client import Client
from web.core.cli.commands import (
    cluster_argument,
    command,
    dry_run_option,
    flag,
    force_option,
    require_at_most_one,
    yes_option,
)
from web.core.cli.report import Output, Report, Row
from web.jobs.cli import override_option, run_job


@command()
@cluster_argument
def discover(cluster: str) -> Output:
    """Find the cables, and record them."""
    return text.with_sections(
        run_job(cluster, "discover", {}),
        topology=lambda layout: [f"Topology: {layout}"],
        cables=lambda cables: map(cable_line, cables),
    )


def cable_line(ends: list[str]) -> str:
    return "  " + " to ".join(" Port ".join(end.rsplit(":", 1)) for end in ends)


@command()
@cluster_argument
@dry_run_option
@yes_option
@option(
    "--rollback-after",
    metavar="SECONDS",
    type=int,
    help="How long a node waits for the panel's confirmation before it undoes the change.",
)
@force_option
@option("--within", metavar="RANGE", default="", help="Take subnets from it, such as 10.10.0.0/16.")
@flag("--adopt", help="Keep the addresses that the nodes have now.")
@flag("--fresh", help="Make a new address plan.")
@option("--preset", type=Choice(["nvidia-ring"]), help="Use NVIDIA's addresses.")
@flag("--again", help="Use the plan that was last rolled back.")
@override_option
def apply(
    cluster: str,
    dry_run: bool,
    yes: bool,
    rollback_after: int | None,
    force: bool,
    within: str,
    **source: Any,
) -> Output:
    """Show the change that the 200G network needs, then make it."""
    require_at_most_one(**source)
    plan = _plan_params(cluster, **source) | {"within": within}
    params = plan | {"force": force, "rollback_after": rollback_after}
    if yes and not dry_run:
        return _show_change(run_job(cluster, "apply", params))
    preview = run_job(cluster, "preview", plan)
    if dry_run or report.has_failed(preview):
        return _show_change(preview, dry_run)
    nodes = dict.fromkeys([*preview["changed"], *preview["ssh_changed"]])
    if nodes:
        details = [*text.problems(preview), *previews.diff_lines(preview["diffs"])]
        try:
            terminal.confirm(f"Apply this to {listed(nodes)}?", details)
        except Problem as problem:
            unseen = {} if terminal.can_ask() else {"diffs": preview["diffs"]}
            return _show_change(report.of_problem(problem, **unseen, changed=[]))
    job = run_job(cluster, "apply", params | {"preview": preview["job"]})
    return _show_change(job, with_diffs=not nodes)


def _plan_params(cluster: str, adopt: bool, fresh: bool, preset: str | None, again: bool) -> Row:
    if again:
        return {"source": "edited", "plan": _last_rolled_back(cluster)}
    if adopt:
        return {"source": "adopt"}
    return {"source": "fresh" if fresh else preset}


def _last_rolled_back(cluster: str) -> Row:
    """Return the plan that was last rolled back, without the nodes that were removed since."""
    client = Client()
    undone = [row for row in client.get_all("clusters", cluster, "plans") if row["rolled_back_at"]]
    if not undone:
        summary = f"No plan of {cluster} has been rolled back."
        raise Problem("plan.again", summary, "Leave out --again.")
    plan = max(undone, key=lambda row: row["rolled_back_at"])["plan"]
    nodes = {node["name"] for node in client.get("clusters", cluster)["nodes"]}
    addresses = [row for row in plan["addresses"] if row["node"] in nodes]
    return {"mtu": plan["mtu"], "addresses": addresses}


def _show_change(job: Report, dry_run: bool = False, with_diffs: bool = True) -> Output:
    lines = list(previews.diff_lines(job.get("diffs", []))) if with_diffs else []
    if job.get("ssh_changed"):
        lines.append(f"Node-to-node SSH keys: {listed(job['ssh_changed'])}")
    if "changed" in job:
        verb = "to change" if dry_run else "changed"
        lines.append(f"Network {verb} on: {listed(job['changed']) or 'no node'}")
    return Output(job, text.render(job, lines))


@command()
@cluster_argument
@yes_option
@force_option
@override_option
def rollback(cluster: str, yes: bool, force: bool) -> Output:
    """Undo the last change to the 200G network."""
    if not yes:
        last = Client().get("clusters", cluster, "plan")["rollback"]
        if not last:
            fix = "To change the network, apply another address plan."
            raise Problem("rollback.none", f"{cluster} has no change to roll back.", fix)
        applied = text.local_time(last["applied_at"])
        terminal.confirm(f"Put {listed(last['nodes'])} back as before the apply of {applied}?")
    return _show_change(run_job(cluster, "rollback", {"force": force}))


@command()
@cluster_argument
@flag("--off", help="Turn them off instead.")
@dry_run_option
@yes_option
@force_option
@override_option
def lossless(cluster: str, off: bool, dry_run: bool, yes: bool, force: bool) -> Report | Output:
    """Turn flow control (PFC and ECN) on for the nodes."""
    preview = run_job(cluster, "lossless_preview", {"off": off})

    def apply() -> Report:
        return run_job(cluster, "lossless", {"preview": preview["job"], "force": force})

    return previews.confirm_and_apply(preview, apply, dry_run, yes)
