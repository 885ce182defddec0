"""The commands that compare runs and choose the baseline."""

from argparse import Namespace
from typing import Any

from web.cli import report
from web.cli.parser import add_command, within
from web.cli.report import Report


def declare(commands: Any) -> None:
    compare = add_command(
        commands, "compare", "history.compare", "say what changed between two runs", "cluster"
    )
    compare.add_argument(
        "before", metavar="BEFORE", nargs="?", default="baseline", help="a job's number (baseline)"
    )
    compare.add_argument(
        "after", metavar="AFTER", nargs="?", default="", help="a job's number (the latest run)"
    )
    baseline = add_command(
        commands, "baseline", "history.baseline", "make a run the baseline", "cluster"
    )
    baseline.add_argument("job", metavar="JOB", type=within(1, 10**9), help="the run's number")


def compare(args: Namespace) -> Report:
    from web.cli.client import Client

    found = Client().call(
        "GET", "clusters", args.cluster, "compare", before=args.before, after=args.after
    )
    return report.of_results(**found)


def baseline(args: Namespace) -> Report:
    from web.cli.client import Client

    return report.of_results(
        **Client().call("PUT", "clusters", args.cluster, "baseline", body={"job": args.job})
    )
