"""The arguments of `patchbay switch`."""

from typing import Any

from web.cli.parser import Parser, add_command, within


def declare(commands: Any) -> None:
    group = commands.add_parser("switch", help="store, check and change switches")
    verbs = group.add_subparsers(required=True, metavar="VERB")

    def verb(name: str, meaning: str, *arguments: str) -> Parser:
        return add_command(
            verbs,
            name,
            f"switching.{name if name != 'list' else 'show'}",
            meaning,
            "cluster",
            *arguments,
        )

    adding, editing = (
        verb("add", "store a switch", "name"),
        verb("edit", "change how a switch is reached", "name"),
    )
    for command in (adding, editing):
        command.add_argument("--model", choices=("crs812", "other"), help="default: crs812")
        command.add_argument(
            "--address", metavar="HOST[:PORT]", help="of its HTTPS service, to log in to a CRS812"
        )
        command.add_argument("--user", metavar="U", help="default: admin")
        command.flag("--password-stdin", "read its password from stdin")
    adding.add_argument("--fingerprint", metavar="SHA256", default="", help="of its certificate")
    adding.flag("--accept-certificate", "trust the certificate that it shows now")
    verb("trust", "accept a switch's certificate", "name", "fingerprint")
    verb("list", "list the switches with their ports, or their checklists")
    removing = verb("remove", "forget a switch, which keeps its settings", "name")
    plugging = verb(
        "plug", "record that spark1:0, or switch2:PORT, is in a port", "name", "port", "far"
    )
    unplugging = verb("unplug", "forget what is in a port", "name", "port")
    verb("commands", "print what sets a CRS812 up from its factory state", "name").flag(
        "--lossless", "with PFC and ECN"
    )
    verb("check", "read the switches, and name what is wrong on them")
    applying = verb("apply", "show the change that the switches need, and make it")
    applying.add_argument(
        "--lossless", choices=("on", "off"), help="also turn PFC and ECN on or off"
    )
    applying.add_argument(
        "--revert-after", metavar="SECONDS", type=within(5, 600), help="unless confirmed (120)"
    )
    for command in (removing, plugging, unplugging, applying):
        command.add_argument(
            "--override", metavar="REASON", default="", help="as an admin, despite a reservation"
        )
    applying.flag("--dry-run", "only show it")
    applying.flag("--yes", "do not ask")
    applying.flag("--force", "even while a model is running")
