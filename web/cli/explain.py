"""`explain`, which needs no panel, and `report`."""

from argparse import Namespace
from typing import Any

from cluster.text import listed
from web.cli import disk, text
from web.cli.parser import add_command, within
from web.cli.report import Report


def declare(commands: Any) -> None:
    command = add_command(
        commands, "explain", "explain.explain", "say what a tool's output or a log means"
    )
    command.add_argument("file", metavar="FILE", help="or - for stdin")
    command = add_command(
        commands, "report", "explain.report", "print a validation as a report to share", "cluster"
    )
    command.add_argument(
        "--job", metavar="N", type=within(1, 2**31), help="this validation, not the last"
    )
    command.add_argument(
        "--format", choices=["html", "json", "markdown"], help="(markdown; json with --json)"
    )
    command.flag("--identify", "keep names, addresses and serial numbers (not in Markdown)")


def explain(args: Namespace) -> Report:
    from cluster.validation import explain as explaining

    explanation = explaining.explain(disk.read_bytes_or_stdin(args.file, explaining.MAX_BYTES + 1))
    found = explanation.to_json()
    if args.json or not explanation.parts:
        return found
    # Here what passed is the answer, so it is spelt out and not just counted.
    titles = listed(dict.fromkeys(part.kind.title for part in explanation.parts))
    passes = [
        f"PASS    {result.summary}" for result in explanation.results if result.status == "pass"
    ]
    *findings, verdict = text.render(found).split("\n")
    problems = "\n".join(text.problems(found)).splitlines()
    lines = [f"Read as {titles}.", *problems, *passes, *findings[len(problems) :], verdict]
    return found | {"document": "\n".join(lines)}


def report(args: Namespace) -> Report:
    from web.cli.client import Client

    format = args.format or ("json" if args.json else "markdown")
    query = {"format": format, "identify": args.identify, "wrapped": True} | (
        {"job": args.job} if args.job else {}
    )
    found = Client().call("GET", "clusters", args.cluster, "report", **query)
    document = found.pop("document").rstrip("\n")
    return found if args.json and format == "json" else found | {"document": document}
