"""The commands for the models launched from recipes."""

import re
import sys
from argparse import Namespace
from typing import Any

from web.cli import terminal
from web.cli.client import Client
from web.cli.jobs import Event, run_job, show_progress
from web.cli.report import Report


def launch(args: Namespace) -> Report:
    params = {
        "recipe": args.recipe,
        "nodes": args.nodes,
        "overrides": dict(args.set),
        "dry_run": args.dry_run,
    }
    return _launch(args.cluster, params | {"restart": args.restart})


def relaunch(args: Namespace) -> Report:
    params = {
        "recipe": args.recipe,
        "nodes": args.nodes,
        "restart": args.restart,
        "dry_run": args.dry_run,
    }
    return _launch(args.cluster, params | {"relaunch": True})


def _launch(cluster: str, params: dict[str, Any]) -> Report:
    client = Client()
    found = run_job(client, cluster, "launch", params, show=_show_launch)
    if found["verdict"] in ("pass", "warn") and found.get(
        "deployment"
    ):  # a job's record holds no secret
        deployment = client.call("GET", "deployments", found["deployment"])
        found |= {"api_key": deployment["api_key"]} if deployment["api_key"] else {}
        found["chat"] = client.page(
            "clusters", deployment["cluster"], "deployments", deployment["id"]
        )
    return found


def _show_launch(event: Event) -> None:
    """Leave out each rank's command with its dozens of variables. The job's log and `--dry-run` have them."""
    if not (event["kind"] == "line" and re.match(r"Rank \d+: ", event["text"])):
        show_progress(event)


def stop(args: Namespace) -> Report:
    return run_job(Client(), args.cluster, "stop", {"recipe": args.recipe, "nodes": args.nodes})


def logs(args: Namespace) -> Report:
    show = show_progress if args.json else _show_log
    return run_job(
        Client(), args.cluster, "logs", {"recipe": args.recipe, "nodes": args.nodes}, show=show
    )


def _show_log(event: Event) -> None:
    """On stdout, so that it can be piped."""
    if event["kind"] == "line" and event["node"]:
        if not terminal.write(f"{event['node']}: {event['text']}", sys.stdout):
            raise KeyboardInterrupt  # which ends the job, as Ctrl-C would
    else:
        show_progress(event)
