"""The commands that mend a setting, and that accept a warning."""

from argparse import Namespace
from typing import Any

from cluster.results import Result
from web.cli import previews, report, text
from web.cli.client import Client
from web.cli.jobs import run_job
from web.cli.parser import add_command, name_list
from web.cli.report import Report


def declare(commands: Any) -> None:
    mend = add_command(
        commands,
        "repair",
        "repair.repair",
        "show a setting's repair and make it",
        "cluster",
        "setting",
    )
    mend.add_argument(
        "--nodes", metavar="A,B", type=name_list, action="extend", default=[], help="these, not all"
    )
    mend.flag("--dry-run", "only show it")
    mend.flag("--yes", "do not ask")
    meaning = "accept a warning, named by its check or its key"
    accept = add_command(commands, "accept", "repair.accept", meaning, "cluster", "finding")
    accept.add_argument("--reason", metavar="TEXT", required=True, help="why it can stay")
    add_command(commands, "accepted", "repair.accepted", "list the accepted warnings", "cluster")
    revoke = add_command(
        commands, "revoke", "repair.revoke", "let an accepted warning count again", "cluster"
    )
    revoke.add_argument(
        "number", metavar="NUMBER", type=int, help="as `patchbay accepted` lists it"
    )


def repair(args: Namespace) -> Report:
    client = Client()
    preview = run_job(
        client, args.cluster, "repair_preview", {"setting": args.setting, "nodes": args.nodes}
    )
    stop = previews.reason_to_stop(args, preview, repaired=[])
    if stop:
        return stop
    return run_job(client, args.cluster, "repair", {"preview": preview["job"]})


def accept(args: Namespace) -> Report:
    body = {"finding": args.finding, "reason": args.reason}
    return _report([Client().call("POST", "clusters", args.cluster, "acceptances", body=body)])


def accepted(args: Namespace) -> Report:
    return _report(Client().every("acceptances", "clusters", args.cluster, "acceptances"))


def revoke(args: Namespace) -> Report:
    return _report(
        [Client().call("POST", "clusters", args.cluster, "acceptances", args.number, "revoke")]
    )


def _report(rows: list[dict[str, Any]]) -> Report:
    lines = [
        f"{row['id']} ({row['state']}) {row['key']}: {row['summary']}\n"
        f"Accepted by {row['accepted_by']} on {text.moment(row['accepted_at'])}: {row['reason']}"
        for row in rows
    ]
    notes = (
        Result("acceptance", "info", (), line)
        for line in lines or ["No warning has been accepted."]
    )
    return report.of_results(notes, acceptances=rows)
