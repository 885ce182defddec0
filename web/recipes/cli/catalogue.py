"""The commands that list the catalogue, add from it, and say what a cluster can run."""

from collections.abc import Iterator

from click import Context, argument, group, pass_context

from cluster.results import Result
from cluster.text import counted, listed
from web.core.cli import report
from web.core.cli.client import Client
from web.core.cli.commands import Group, cluster_argument, command
from web.core.cli.report import Output, Row
from web.core.cli.text import MARGIN
from web.recipes.cli.recipes import show_stored


@group(cls=Group, invoke_without_command=True)
@pass_context
def catalogue(ctx: Context) -> Output | None:
    """List the recipes that come with Patchbay."""
    if ctx.invoked_subcommand:
        return None
    entries = Client().get("catalogue")["catalogue"]
    lines = [line for entry in entries for line in _entry_lines(entry)]
    lines.append(
        "Speeds are their authors', and not run by us. Store one with: patchbay catalogue add NAME"
    )
    return Output(report.of_results(catalogue=entries), "\n".join(lines))


@catalogue.command()
@argument("name")
def show(name: str) -> Output:
    """Print a recipe as YAML."""
    entry = Client().get("catalogue", name)
    return Output(report.of_results(entry=entry), entry["text"].removesuffix("\n"))


@catalogue.command()
@argument("name")
def add(name: str) -> Output:
    """Store a recipe, with its author's files."""
    recipe = Client().call("POST", "catalogue", name, "add")
    results = map(Result.from_json, recipe["results"])
    return show_stored(report.of_results(results, stored=[recipe["name"]]))


@command()
@cluster_argument
def recipes(cluster: str) -> Output:
    """Say which recipes a cluster can run, or why not."""
    client = Client()
    answer = client.get("clusters", cluster, "recipes")
    while cursor := answer.pop("next", None):
        page = client.get("clusters", cluster, "recipes", cursor=cursor)
        answer = page | {"recipes": answer["recipes"] + page["recipes"]}
    lines = [line for row in answer["recipes"] for line in _fit_lines(row)]
    for split in answer["splits"]:
        groups = "; ".join(map(",".join, split["groups"]))
        lines.append(f"Side by side, {split['summary']}: {groups}")
    return Output(report.of_results(**answer), "\n".join(lines))


def _entry_lines(entry: Row) -> Iterator[str]:
    over = f" over {' or '.join(entry['transports'])}" if entry["transports"] else ""
    stored = " (stored)" if entry["stored"] else ""
    yield f"{entry['name']}: {counted(entry['min_nodes'], 'node')}{over}{stored}"
    yield MARGIN + entry["description"]
    yield from (f"{MARGIN}You supply {wanted['what']}." for wanted in entry["supply"])
    for speed in entry["speeds"][:1]:
        workload = f" ({speed['workload']})" if speed["workload"] else ""
        figure = f"{speed['tokens_per_second']:g} tok/s{workload}"
        yield f"{MARGIN}{figure}, published by {speed['credit']}. {speed['note']}".rstrip()


def _fit_lines(row: Row) -> Iterator[str]:
    runs = row["state"] != "no"
    source = "" if row["stored"] else " (catalogue)"
    where = f" on {listed(row['nodes'])}" if runs else ""
    yield f"{row['state'].upper():<8}{row['name']}{source}{where}"
    for result in row["results"]:
        matters = result["status"] in ("warn", "unknown") or result["check"] == "fit.memory"
        if result["status"] == "fail" or (matters and runs):
            yield MARGIN + result["summary"]
            if result["fix"]:
                yield f"{MARGIN}Fix: {result['fix']}"
