"""`plan`, which needs no panel, and the commands for cluster files."""

import os
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cluster.nodes.host_lists import MAX_NODES
from cluster.results import Problem, Result
from cluster.text import counted
from web.cli import disk, report, text
from web.cli.parser import add_command, pair, within
from web.cli.report import Report


def declare(commands: Any) -> None:
    plan = add_command(
        commands,
        "plan",
        "planner.plan",
        "compare layouts: wiring, addresses, parts; needs no panel",
    )
    plan.add_argument(
        "--nodes", metavar="N", type=within(1, MAX_NODES), help="(the fewest that run each --model)"
    )
    plan.add_argument(
        "--layout", metavar="L", default="", help="single, pair, ring, switch or two-switches"
    )
    meaning = "a model that you want, by name or size, such as GLM-5.3-Flash or '70B FP8'"
    plan.add_argument("--model", "--models", metavar="M", action="append", default=[], help=meaning)
    plan.flag("--no-recipes", "leave the catalogue out, which is quicker")
    plan.add_argument(
        "--output", metavar="FOLDER", help="write the cable list, netplan and switch files there"
    )
    plan.add_argument("--create", metavar="CLUSTER", help="make it a cluster in the running panel")

    units = add_command(
        commands, "planned", "planner.planned", "compare a cluster with its plan", "cluster"
    )
    choice = units.add_mutually_exclusive_group()
    choice.add_argument(
        "--match", metavar="UNIT=NODE", type=pair, action="append", help="say which node a unit is"
    )
    choice.add_argument("--drop", action="store_true", help="forget the plan, and keep all else")

    export = add_command(
        commands, "export", "planner.export", "print a cluster's file, without secrets", "cluster"
    )
    export.add_argument("--output", metavar="FILE", help="write it to this new file")
    meaning = "make a cluster from Patchbay's, NVIDIA's or sparkrun's cluster file"
    take = add_command(commands, "import", "planner.import_file", meaning, "file")
    take.add_argument(
        "--name", metavar="CLUSTER", default="", help="(as in the file, else the file's own)"
    )
    take.flag("--add", "also enrol its nodes, as `add` does")
    take.flag("--password-stdin", "with --add: read a password from stdin")
    take.add_argument("--key", metavar="FILE", help="with --add: log in with this private key")
    take.flag("--accept-host-keys", "with --add: trust host keys that the file does not hold")


def plan(args: Namespace) -> Report:
    from cluster.planner.study import study
    from web.cli import plan_text

    studied = study(args.nodes, args.layout, args.model, recipes=not args.no_recipes)
    found, done = studied.to_json(), []
    if args.output:
        _write(Path(args.output).expanduser(), studied.chosen.files)
        done.append(f"Wrote {counted(len(studied.chosen.files), 'file')} to {args.output}.")
    if args.create:
        body = {"name": args.create, "nodes": studied.count, "layout": studied.chosen.name}
        found["cluster"] = name = _call("POST", "planner", "clusters", body=body)["cluster"]
        done.append(
            f"Created {name}. Enrol its units, in the order of the plan: patchbay add {name}"
            " HOST..."
        )
    found["results"] += [Result("plan.saved", "info", (), summary).to_json() for summary in done]
    return found if args.json else found | {"document": plan_text.render(studied, found)}


def _write(folder: Path, files: Mapping[str, str]) -> None:
    from cluster.planner.files import mode_of

    try:
        if folder.exists() and any(
            folder.iterdir()
        ):  # files of an earlier plan would pass for this one's
            raise Problem("cli.file", f"{folder} is not empty.", "Name a new or empty folder.")
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode_of(name))
            path.write_text(content, "utf-8")
    except OSError as error:
        raise disk.unwritable(f"to {folder}", error) from None


def _call(method: str, *route: str, body: object = None) -> Report:
    from web.cli.client import Client

    return Client().call(method, *route, body=body)


def planned(args: Namespace) -> Report:
    route = ("clusters", args.cluster, "planned")
    if args.drop:
        _call("DELETE", *route)
        return report.of_results(
            [Result("plan.drop", "info", (), f"{args.cluster} no longer has a plan.")]
        )
    found = (
        _call("PUT", *route, body={"units": dict(args.match)})
        if args.match
        else _call("GET", *route)
    )
    lines = [f"{row['unit']} is {row['node'] or 'still to be added'}" for row in found["units"]]
    lines += [f"{node} is not in the plan" for node in found["unplanned"]]
    return found if args.json else found | {"document": "\n".join([*lines, text.render(found)])}


def export(args: Namespace) -> Report:
    found = _call("GET", "clusters", args.cluster, "file")
    if not args.output:
        return (
            report.of_results(**found)
            if args.json
            else report.of_results(document=found["text"].rstrip("\n"))
        )
    disk.write_new(args.output, found["text"].encode())
    return report.of_results(
        [Result("cluster.export", "info", (), f"Wrote {args.output}.")], file=args.output
    )


def import_file(args: Namespace) -> Report:
    import shlex

    from web.cli import nodes

    if not args.add and (args.password_stdin or args.key or args.accept_host_keys):
        summary = "--password-stdin, --key and --accept-host-keys go with --add."
        raise Problem("cli.usage", summary, "Pass --add too, or leave them out.")
    body = {
        "text": disk.read_text(args.file),
        "name": args.name,
        "file_name": os.path.basename(args.file),
    }
    found = _call("POST", "cluster-files", body=body)
    name, hosts = found["cluster"], found["hosts"]
    results = [Result.from_json(result) for result in found["results"]]
    again = f"Enrol its nodes: {shlex.join(['patchbay', 'add', name, *(hosts or ['HOST...'])])}"
    if not (args.add and hosts):
        return found | report.of_results(
            [Result("cluster.import", "info", (), f"Created {name}.", again), *results]
        )
    adding = Namespace(
        **vars(args), cluster=name, hosts=hosts, user=None, fingerprint=[], no_keep_password=False
    )
    try:
        added = nodes.add(adding)
    except Problem as problem:
        added = report.of_problem(problem)
    fix = again if added["verdict"] in ("fail", "error") else ""
    created = Result("cluster.import", "info", (), f"Created {name}.", fix)
    return found | added | {"results": [*added["results"], created.to_json(), *found["results"]]}
