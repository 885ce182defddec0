"""The commands that find the cables, and that change and check the network."""

from argparse import Namespace
from typing import Any

from cluster.results import Problem
from cluster.text import listed
from web.cli import report, terminal, text
from web.cli.client import Client
from web.cli.jobs import run_job
from web.cli.report import Report


def discover(args: Namespace) -> Report:
    return run_job(Client(), args.cluster, "discover", {})


def apply(args: Namespace) -> Report:
    client = Client()
    source = {"source": args.source, "within": args.within}
    if args.again:
        source |= {"source": "edited", "plan": _rolled_back(client, args.cluster)}
    change = source | {"force": args.force, "rollback_after": args.rollback_after}
    if args.yes and not args.dry_run:
        return run_job(client, args.cluster, "apply", change)
    preview = run_job(client, args.cluster, "preview", source)
    if args.dry_run or preview["verdict"] in ("fail", "error"):
        return preview
    touched = list(dict.fromkeys([*preview["changed"], *preview["ssh_changed"]]))
    if touched:
        if terminal.can_ask():
            terminal.say("\n".join([*text.problems(preview), *text.diffs(preview["diffs"])]))
        try:
            terminal.confirm(f"Apply this to {listed(touched)}?")
        except Problem as problem:
            return report.of_problem(
                problem, **({} if terminal.can_ask() else {"diffs": preview["diffs"]}), changed=[]
            )
        args.shown = ("diffs",)
    return run_job(client, args.cluster, "apply", change | {"preview": preview["job"]})


def _rolled_back(client: Client, cluster: str) -> dict[str, Any]:
    """Return the plan that was last rolled back, with the addresses of today's members only."""
    undone = [
        row for row in client.every("plans", "clusters", cluster, "plans") if row["rolled_back_at"]
    ]
    if not undone:
        raise Problem(
            "plan.again", f"No plan of {cluster} has been rolled back.", "Leave out --again."
        )
    plan = max(undone, key=lambda row: row["rolled_back_at"])["plan"]
    members = {node["name"] for node in client.call("GET", "clusters", cluster)["nodes"]}
    return {
        "mtu": plan["mtu"],
        "addresses": [row for row in plan["addresses"] if row["node"] in members],
    }


def rollback(args: Namespace) -> Report:
    client = Client()
    if not args.yes:
        last = client.call("GET", "clusters", args.cluster, "plan")["rollback"]
        if not last:
            raise Problem(
                "rollback.none",
                f"{args.cluster} has no change to roll back.",
                "To change the network, apply another address plan.",
            )
        terminal.confirm(
            f"Put {listed(last['nodes'])} back as before the apply of"
            f" {text.moment(last['applied_at'])}?"
        )
    return run_job(client, args.cluster, "rollback", {"force": args.force})


def validate(args: Namespace) -> Report:
    params = {"full": args.full, "seconds": args.seconds, "force": args.force}
    params |= {"all_pairs": args.all_pairs, "load": args.load}
    return run_job(Client(), args.cluster, "validate", params)
