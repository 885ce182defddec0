"""The commands that plan a cluster, and that export and import cluster files."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from click import IntRange, UsageError, argument, option

from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem, Result
from cluster.text import counted
from web.core.cli import files, report, text
from web.core.cli.client import Client
from web.core.cli.commands import cluster_argument, command, flag, key_value, require_at_most_one
from web.core.cli.report import Output, Report
from web.nodes.cli import add_nodes, show_added


@command()
@option(
    "--nodes",
    metavar="N",
    type=IntRange(1, MAX_NODES),
    help="The number of units. The default is the fewest that run each --model.",
)
@option("--layout", default="", help="single, pair, ring, switch or two-switches.")
@option(
    "--model",
    "--models",
    "models",
    multiple=True,
    help="A model that you want, by name or size, such as GLM-5.3-Flash or '70B FP8'.",
)
@flag("--no-recipes", help="Leave the catalogue out, which is quicker.")
@option("--output", metavar="FOLDER", help="Write the cable list, netplan and switch files there.")
@option("--create", metavar="CLUSTER", help="Create it as a cluster in the running panel.")
def plan(
    nodes: int | None,
    layout: str,
    models: list[str],
    no_recipes: bool,
    output: str | None,
    create: str | None,
) -> Output:
    """Compare layouts: cables, addresses and parts. Needs no panel."""
    from cluster.planner.comparison import compare_layouts
    from web.planner.cli import plan_text

    studied = compare_layouts(nodes, layout, list(models), recipes=not no_recipes)
    answer = studied.to_json()
    notes = []
    if output:
        _write_files(Path(output).expanduser(), studied.chosen.files)
        notes.append(f"Wrote {counted(len(studied.chosen.files), 'file')} to {output}.")
    if create:
        body = {"name": create, "nodes": studied.count, "layout": studied.chosen.name}
        name = Client().call("POST", "planner", "clusters", body=body)["cluster"]
        answer["cluster"] = name
        notes.append(
            f"Created {name}. Add its units, in the order of the plan: patchbay add {name} HOST..."
        )
    answer["results"] += report.of_notes("plan.saved", notes)["results"]
    return Output(answer, plan_text.render(studied, answer))


def _write_files(folder: Path, contents: Mapping[str, str]) -> None:
    from cluster.planner.files import mode_of

    try:
        # Files of an earlier plan would pass for this one's.
        if folder.exists() and any(folder.iterdir()):
            raise Problem("cli.file", f"{folder} is not empty.", "Name a new or empty folder.")
        for name, content in contents.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode_of(name))
            path.write_text(content, "utf-8")
    except OSError as error:
        raise files.unwritable(f"to {folder}", error) from None


@command()
@cluster_argument
@option(
    "--match", metavar="UNIT=NODE", type=key_value, multiple=True, help="Say which node a unit is."
)
@flag("--drop", help="Forget the plan, and keep everything else.")
def planned(cluster: str, match: list[tuple[str, str]], drop: bool) -> Report | Output:
    """Compare a cluster with its plan."""
    require_at_most_one(match=match, drop=drop)
    client = Client()
    route = ("clusters", cluster, "planned")
    if drop:
        client.call("DELETE", *route)
        return report.of_notes("plan.drop", [f"{cluster} no longer has a plan."])
    answer = (
        client.call("PUT", *route, body={"units": dict(match)}) if match else client.get(*route)
    )
    lines = [f"{row['unit']} is {row['node'] or 'still to be added'}" for row in answer["units"]]
    lines += [f"{node} is not in the plan" for node in answer["unplanned"]]
    return Output(answer, "\n".join([*lines, text.render(answer)]))


@command()
@cluster_argument
@option("--output", metavar="FILE", help="Write it to this new file.")
def export(cluster: str, output: str | None) -> Report | Output:
    """Print a cluster's file, without secrets."""
    answer = Client().get("clusters", cluster, "file")
    if not output:
        return Output(report.of_results(**answer), answer["text"].rstrip("\n"))
    files.write_new(output, answer["text"].encode())
    return report.of_notes("cluster.export", [f"Wrote {output}."], file=output)


@command("import")
@argument("file")
@option("--name", default="", help="The default is the name in the file, or else the file's name.")
@flag("--add", help="Also add its nodes, as `patchbay add` does.")
@flag("--password-stdin", help="With --add: read a password from stdin.")
@option("--key", metavar="FILE", help="With --add: log in with this private key.")
@flag("--accept-host-keys", help="With --add: trust host keys that the file does not hold.")
def import_file(file: str, name: str, add: bool, **login: Any) -> Report | Output:
    """Create a cluster from a Patchbay, NVIDIA or sparkrun cluster file."""
    if any(login.values()) and not add:
        raise UsageError("--password-stdin, --key and --accept-host-keys go with --add.")
    body = {"text": files.read_text(file), "name": name, "file_name": os.path.basename(file)}
    answer = Client().call("POST", "cluster-files", body=body)
    name = answer["cluster"]
    hosts = answer["hosts"]
    how_to_add = f"Add its nodes: {shlex.join(['patchbay', 'add', name, *(hosts or ['HOST...'])])}"
    if not (add and hosts):
        created = report.note("cluster.import", f"Created {name}.", how_to_add)
        return answer | report.of_results([created, *map(Result.from_json, answer["results"])])
    try:
        added = add_nodes(name, hosts, fingerprints=(), **login)
    except Problem as problem:
        added = report.of_problem(problem)
    fix = how_to_add if report.has_failed(added) else ""
    created = report.note("cluster.import", f"Created {name}.", fix)
    results = [*added["results"], created.to_json(), *answer["results"]]
    return show_added(answer | added | {"results": results})
