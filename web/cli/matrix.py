"""The arguments of the commands about bandwidth."""

from typing import Any

from web.cli.parser import add_command


def declare(commands: Any) -> None:
    validate = commands.choices["validate"]
    validate.flag("--all-pairs", "measure between all nodes that share a link or a switch")
    validate.flag("--load", "also run two flows on one link: both one way, and one each way")
    add_command(
        commands, "bandwidth", "bandwidth.bandwidth", "show the last bandwidth matrix", "cluster"
    )
    meaning = "show the change that turns PFC and ECN on for the nodes, and make it"
    change = add_command(commands, "lossless", "bandwidth.lossless", meaning, "cluster")
    change.flag("--off", "undo it instead")
    change.flag("--dry-run", "only show it")
    change.flag("--yes", "do not ask")
    change.flag("--force", "even under a running model")
    change.add_argument(
        "--override", metavar="REASON", default="", help="as an admin, despite a reservation"
    )
