"""The commands that list the catalogue, add from it, and say what a cluster can run."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from cluster.results import Result
from cluster.text import counted, listed
from web.cli import report
from web.cli.parser import add_command
from web.cli.report import Report

WORDS = {"runs": "RUNS", "caveat": "CAVEAT", "no": "NO"}
MARGIN = " " * 8


def declare(commands: Any) -> None:
    command = add_command(
        commands, "catalogue", "catalogue.browse", "list the recipes that come with Patchbay"
    )
    actions = command.add_subparsers(metavar="ACTION")
    add_command(actions, "show", "catalogue.show", "print one as YAML", "name")
    add_command(actions, "add", "catalogue.add", "store one, with its author's files", "name")
    add_command(
        commands,
        "recipes",
        "catalogue.fits",
        "say which recipes a cluster can run, or why not",
        "cluster",
    )


def browse(args: Namespace) -> Report:
    entries = _call("GET", "catalogue")["catalogue"]
    lines = [line for entry in entries for line in _entry(entry)]
    lines.append(
        "Speeds are their authors', and not run by us. Store one with: patchbay catalogue add NAME"
    )
    return _listing(args, lines, catalogue=entries)


def show(args: Namespace) -> Report:
    entry = _call("GET", "catalogue", args.name)
    return _listing(args, entry["text"].splitlines(), entry=entry)


def add(args: Namespace) -> Report:
    recipe = _call("POST", "catalogue", args.name, "add")
    return report.of_results(map(Result.from_json, recipe["results"]), stored=[recipe["name"]])


def fits(args: Namespace) -> Report:
    found = _call("GET", "clusters", args.cluster, "recipes")
    while cursor := found.pop("next", None):
        more = _call("GET", "clusters", args.cluster, "recipes", cursor=cursor)
        found = more | {"recipes": found["recipes"] + more["recipes"]}
    lines = [line for row in found["recipes"] for line in _fit(row)]
    for split in found["splits"]:
        lines.append(
            f"Side by side, {split['summary']}: {'; '.join(map(','.join, split['groups']))}"
        )
    return _listing(args, lines, **found)


def _call(method: str, *route: str, **query: str) -> dict[str, Any]:
    from web.cli.client import Client

    return Client().call(method, *route, **query)


def _listing(args: Namespace, lines: list[str], **found: Any) -> Report:
    return report.of_results(**found) if args.json else report.of_results(document="\n".join(lines))


def _entry(entry: dict[str, Any]) -> Iterator[str]:
    over = f" over {' or '.join(entry['transports'])}" if entry["transports"] else ""
    yield (
        f"{entry['name']}:"
        f" {counted(entry['min_nodes'], 'node')}{over}{' (stored)' if entry['stored'] else ''}"
    )
    yield MARGIN + entry["description"]
    yield from (f"{MARGIN}You supply {wanted['what']}." for wanted in entry["supply"])
    for speed in entry["speeds"][:1]:
        figure = f"{speed['tokens_per_second']:g} tok/s" + (
            f" ({speed['workload']})" if speed["workload"] else ""
        )
        yield f"{MARGIN}{figure}, published by {speed['credit']}. {speed['note']}".rstrip()


def _fit(row: dict[str, Any]) -> Iterator[str]:
    where = f" on {listed(row['nodes'])}" if row["state"] != "no" else ""
    yield f"{WORDS[row['state']]:<8}{row['name']}{'' if row['stored'] else ' (catalogue)'}{where}"
    for result in row["results"]:
        matters = result["status"] in ("warn", "unknown") or result["check"] == "fit.memory"
        if result["status"] == "fail" or (matters and row["state"] != "no"):
            yield MARGIN + result["summary"]
            yield from [f"{MARGIN}Fix: {result['fix']}"] if result["fix"] else []
