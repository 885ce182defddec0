"""Runs one command, and turns however it ends into one report and an exit status."""

import json
import signal
import sys
import traceback
from argparse import Namespace
from importlib import import_module

from cluster import disk, panel_faults
from cluster.results import Problem
from web.cli import arguments, jobs, report, terminal, text
from web.cli.parser import Help
from web.cli.report import Report


def run(argv: list[str]) -> int:
    if argv[:1] == ["django"]:
        return _run_django(argv[1:])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    args = Namespace(json="--json" in argv, dry_run=False, shown=())
    found = _carry_out(argv, args)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if args.json:
        terminal.write(json.dumps(found).replace("\x7f", "\\u007f"), sys.stdout)
    elif document := found.get("help") or found.get("document"):
        terminal.write(document, sys.stdout)
    else:
        stream = sys.stderr if found["verdict"] == "error" else sys.stdout
        terminal.write(text.render(found, args.shown, args.dry_run), stream)
    return report.EXIT_STATUS[found["verdict"]]


def _carry_out(argv: list[str], args: Namespace) -> Report:
    try:
        arguments.parser().parse_args(argv or ["--help"], args)
        if not args.function:
            raise Problem(
                "cli.usage", "`django` must be the first word.", "See `patchbay django help`."
            )
        jobs.OVERRIDE.set(getattr(args, "override", ""))
        module, function = args.function.split(".")
        found: Report = getattr(import_module(f"web.cli.{module}"), function)(args)
    except Help as asked:
        return report.of_results(help=str(asked))
    except Problem as problem:
        return report.of_problem(problem)
    except KeyboardInterrupt:
        return report.of_problem(
            Problem("cli.interrupted", "Interrupted.", "Run it again when you are ready.")
        )
    except PermissionError as error:
        fix = "Run this as the user who runs the panel, or set PATCHBAY_URL and PATCHBAY_TOKEN."
        return report.of_problem(
            Problem("cli.permission", f"Cannot use {error.filename}: {error.strerror}.", fix)
        )
    except Exception as error:
        if disk.explains(error):
            return report.of_problem(panel_faults.disk_full())
        terminal.say(traceback.format_exc())
        summary = f"Patchbay met an error of its own: {type(error).__name__}: {error}"
        return report.of_problem(
            Problem("cli.bug", summary, "Please report it, with the lines above.")
        )
    return found


def _run_django(argv: list[str]) -> int:
    from web.cli import local

    try:
        local.django(argv)
    except Problem as problem:
        terminal.say(text.render(report.of_problem(problem)))
        return report.EXIT_STATUS["error"]
    return 0
