"""The command that updates nodes."""

from argparse import Namespace
from typing import Any

from cluster.text import listed
from web.cli import terminal, text
from web.cli.parser import add_command, name_list
from web.cli.report import Report


def declare(commands: Any) -> None:
    command = add_command(
        commands, "update", "updates.update", "update OS and firmware, a node at a time", "cluster"
    )
    command.add_argument(
        "--nodes", metavar="A,B", type=name_list, action="extend", default=[], help="these, not all"
    )
    command.flag("--dry-run", "only say what is on offer")
    command.flag("--yes", "do not ask")
    command.flag("--skip-firmware", "leave the firmware alone")
    command.flag("--allow-bad-kernel", "install a kernel that is known to be bad")
    command.flag("--quick", "do not measure bandwidth")
    command.flag("--full", "measure bandwidth first and after each node (the default)")
    command.flag("--force", "even under a model that Patchbay did not start")


def update(args: Namespace) -> Report:
    from web.cli.client import Client
    from web.cli.jobs import run_job

    client = Client()
    scope = {"nodes": args.nodes, "skip_firmware": args.skip_firmware}
    if args.dry_run or not args.yes:
        look = run_job(client, args.cluster, "offers", scope)
        due = [offer["node"] for offer in look.get("offers", ()) if offer["has_work"]]
        if args.dry_run or look["verdict"] == "error" or not due:
            return look
        terminal.say(text.render(look).rpartition("\n")[0])
        terminal.confirm(
            f"Update and reboot {listed(due)} in turn? Their models are stopped and brought back."
        )
        scope["nodes"] = due
    options = {
        "allow_bad_kernel": args.allow_bad_kernel,
        "full": args.full or not args.quick,
        "force": args.force,
    }
    return run_job(client, args.cluster, "update", scope | options)
