"""Shows a previewed change of files on nodes, and asks whether to make it."""

from argparse import Namespace
from typing import Any

from cluster.results import Problem
from cluster.text import listed
from web.cli import report, terminal, text
from web.cli.report import Report


def reason_to_stop(args: Namespace, preview: Report, **if_declined: Any) -> Report | None:
    """What to answer with instead of making the change, if anything."""
    if args.dry_run or preview["verdict"] != "pass" or not preview["needed_on"]:
        return preview
    if args.yes:
        return None
    if terminal.can_ask():
        terminal.say("\n".join([*text.diffs(preview["diffs"]), preview["results"][0]["summary"]]))
        args.shown = ("diffs",)
    try:
        terminal.confirm(f"Make this change on {listed(preview['needed_on'])}?")
    except Problem as problem:
        return report.of_problem(problem, diffs=preview["diffs"], **if_declined)
    return None
