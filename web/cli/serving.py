"""The commands for the models launched from recipes."""

import sys
from argparse import Namespace

from web.cli import terminal
from web.cli.client import Client
from web.cli.jobs import Event, run_job, show_progress
from web.cli.report import Report


def launch(args: Namespace) -> Report:
    params = {"recipe": args.recipe, "nodes": args.nodes, "overrides": dict(args.set), "dry_run": args.dry_run}
    client = Client()
    found = run_job(client, args.cluster, "launch", params | {"restart": args.restart})
    if found["verdict"] in ("pass", "warn") and found.get("deployment"):  # a job's record holds no secret
        api_key = client.call("GET", "deployments", found["deployment"])["api_key"]
        found |= {"api_key": api_key} if api_key else {}
    return found


def stop(args: Namespace) -> Report:
    return run_job(Client(), args.cluster, "stop", {"recipe": args.recipe, "nodes": args.nodes})


def logs(args: Namespace) -> Report:
    show = show_progress if args.json else _show_log
    return run_job(Client(), args.cluster, "logs", {"recipe": args.recipe, "nodes": args.nodes}, show=show)


def _show_log(event: Event) -> None:
    """On stdout, so that it can be piped."""
    if event["kind"] == "line" and event["node"]:
        if not terminal.write(f"{event['node']}: {event['text']}", sys.stdout):
            raise KeyboardInterrupt  # which ends the job, as Ctrl-C would
    else:
        show_progress(event)
