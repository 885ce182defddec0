"""The commands that pin and unpin a running model."""

from typing import Any

from click import argument

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import report
from web.core.cli.client import Client
from web.core.cli.commands import cluster_argument, command
from web.core.cli.report import Report
from web.jobs.cli import OVERRIDE, override_option
from web.serving.cli.deployments import copy_option


@command()
@cluster_argument
@argument("recipe")
@copy_option
@override_option
def pin(**choice: Any) -> Report:
    """Keep schedules, requests and idle time from stopping a model."""
    return _set_pinned(True, **choice)


@command()
@cluster_argument
@argument("recipe")
@copy_option
@override_option
def unpin(**choice: Any) -> Report:
    """Take a model's pin away."""
    return _set_pinned(False, **choice)


def _set_pinned(pinned: bool, cluster: str, recipe: str, nodes: list[str]) -> Report:
    client = Client()
    named = {node.lower() for node in nodes}
    copies = [
        row
        for row in client.get("clusters", cluster)["deployments"]
        if row["recipe"].lower() == recipe.strip().lower()
        if not named or named & {node.lower() for node in row["nodes"]}
    ]
    if not copies:
        summary = f"“{recipe[:130]}” is not running on {listed(nodes)[:200] or cluster}."
        raise Problem("deployment.pin", summary, "See `patchbay status` for what runs.")
    body = {"pinned": pinned, "override": OVERRIDE.get()}
    rows = [client.call("PATCH", "deployments", copy["id"], body=body) for copy in copies]
    state = "pinned" if pinned else "not pinned"
    notes = [f"{row['recipe']} on {listed(row['nodes'])} is {state}." for row in rows]
    return report.of_notes("deployment.pin", notes, deployments=rows)
