"""The commands that list, download and delete cached models."""

from argparse import Namespace
from typing import Any

from cluster.results import Problem
from web.cli.parser import add_command, name_list
from web.cli.report import Report


def declare(commands: Any) -> None:
    command = add_command(
        commands, "storage", "storage.storage", "list cached models, or delete one", "cluster"
    )
    command.add_argument("--delete", metavar="MODEL", help="delete this model")
    command.add_argument(
        "--nodes",
        metavar="A,B",
        type=name_list,
        action="extend",
        default=[],
        help="only from these",
    )
    about = "bring a recipe's image and weights to its nodes, and start nothing"
    command = add_command(commands, "download", "storage.download", about, "cluster", "recipe")
    command.add_argument(
        "--nodes", metavar="A,B", type=name_list, action="extend", default=[], help="to these nodes"
    )


def download(args: Namespace) -> Report:
    from web.cli.client import Client
    from web.cli.jobs import run_job

    return run_job(Client(), args.cluster, "download", {"recipe": args.recipe, "nodes": args.nodes})


def storage(args: Namespace) -> Report:
    from cluster.serving.artifacts.transfers import amount
    from web.cli import text
    from web.cli.client import Client
    from web.cli.jobs import run_job

    if args.delete is not None:
        return run_job(
            Client(), args.cluster, "delete_model", {"model": args.delete, "nodes": args.nodes}
        )
    if args.nodes:
        raise Problem(
            "cli.usage", "--nodes goes with --delete.", "Pass --delete too, or leave it out."
        )
    done = run_job(Client(), args.cluster, "list_models", {})
    if "cached" not in done:
        return done
    lines = [
        f"{amount(row['bytes']):>9}  {row['node']}  {row['model']}{'  (partial)' * row['partial']}"
        for row in done["cached"]
    ]
    return done | {"document": "\n".join([*text.problems(done), *lines]) or "No model is cached."}
