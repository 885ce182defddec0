"""The commands that adopt a model that something else started, release it, and draft its recipe."""

from click import argument, option

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import report, terminal, text
from web.core.cli.client import Client
from web.core.cli.commands import cluster_argument, command, flag
from web.core.cli.report import Output, Report, Row
from web.jobs.cli import OVERRIDE, override_option, run_job
from web.serving.cli.deployments import copy_option


@command()
@cluster_argument
@option("--only", metavar="NAME", multiple=True, help="Only the model with this name.")
@flag("--dry-run", help="Only show what would be adopted.")
@flag("--yes", help="Do not ask.")
@flag("--api-key-stdin", help="Read a model's API key from stdin, if Patchbay cannot find it.")
@override_option
def adopt(cluster: str, only: list[str], dry_run: bool, yes: bool, api_key_stdin: bool) -> Output:
    """Take in the models that something else started. None is restarted."""
    secrets = {}
    if api_key_stdin:
        secrets["api_key"] = terminal.password_from_stdin("--api-key-stdin", "API key: ").strip()

    def run(models: list[str], dry_run: bool) -> Output:
        params = {"models": models, "dry_run": dry_run}
        job: Report = {"adopted": []} | run_job(cluster, "adopt", params, secrets)
        return Output(job, "\n".join([*text.passes(job), text.render(job)]))

    if dry_run or yes:
        return run(list(only), dry_run)
    preview = run(list(only), dry_run=True)
    names = list(dict.fromkeys(model["name"] for model in preview.report["adopted"]))
    if not names:
        return preview
    try:
        terminal.confirm(f"Adopt {listed(names)}?", [preview.text])
    except Problem as problem:
        declined = report.of_problem(problem, adopted=[])
        found = [] if terminal.can_ask() else text.passes(preview.report)
        return Output(declined, "\n".join([*found, text.render(declined)]))
    return run(names, dry_run=False)


@command()
@cluster_argument
@argument("model")
@copy_option
@override_option
def unadopt(cluster: str, model: str, nodes: list[str]) -> Report:
    """Release an adopted model, and leave it running."""
    client = Client()
    rows = _adopted(client.get("clusters", cluster)["deployments"], model, nodes)
    for row in rows:
        client.call("POST", "deployments", row["id"], "release", body={"override": OVERRIDE.get()})
    notes = [
        f"{row['recipe']} is released, and still runs on {listed(row['nodes'])}." for row in rows
    ]
    return report.of_notes("adopt.release", notes)


@command()
@cluster_argument
@argument("model")
@copy_option
def draft(cluster: str, model: str, nodes: list[str]) -> Output:
    """Print a recipe drafted from an adopted model's command."""
    client = Client()
    newest, *_ = _adopted(client.get("deployments", cluster=cluster)["deployments"], model, nodes)
    recipe = client.get("deployments", newest["id"], "draft")["recipe"]
    return Output(report.of_results(recipe=recipe), recipe.rstrip("\n"))


def _adopted(deployments: list[Row], name: str, nodes: list[str]) -> list[Row]:
    named = {node.lower() for node in nodes}
    rows = [
        row
        for row in deployments
        if row["adoption"] and row["recipe"].lower() == name.strip().lower()
        if not named or named & {node.lower() for node in row["nodes"]}
    ]
    if not rows:
        summary = f"No adopted model named “{name[:130]}” runs there."
        raise Problem("adopt.name", summary, "See `patchbay status` for what runs.")
    return rows
