"""The commands that keep a panel going for years."""

from pathlib import Path
from typing import Any

from web.cli import tls_options
from web.cli.parser import Parser, add_command, within

DEFAULT_PORT = 7420


def add_serving_options(command: Parser) -> None:
    command.add_argument(
        "--bind", metavar="ADDR", default="127.0.0.1", help="the address to serve on (%(default)s)"
    )
    ports = within(0, 65535)
    command.add_argument(
        "--port", metavar="N", type=ports, default=DEFAULT_PORT, help="(%(default)s; 0 is any)"
    )
    tls_options.declare(command)


def declare(commands: Any) -> None:
    backup = add_command(
        commands,
        "backup",
        "backups.backup",
        "save all that the panel stores, with its keys",
        "file",
    )
    backup.flag("--passphrase", "insist on a passphrase; on a terminal it is asked for anyway")
    backup.flag("--no-passphrase", "do not encrypt it, and do not ask")
    restore = add_command(
        commands, "restore", "backups.restore", "fill an empty data folder from a backup", "file"
    )
    restore.flag("--replace", "replace the panel that is there, backing it up first")
    restore.flag("--keys", "take only the keys that this panel has lost, and keep its database")
    for command in (backup, restore):
        command.flag("--passphrase-stdin", "read the passphrase from stdin")
    reset = commands.add_parser(
        "reset", help="go on without a backup, after a key or the database is lost"
    )
    parts = reset.add_subparsers(metavar="PART", required=True)
    for command in (
        add_command(
            parts,
            "keys",
            "resets.keys",
            "replace lost keys, and forget the secrets that none opens",
        ),
        add_command(
            parts,
            "database",
            "resets.empty_database",
            "set a broken database aside, and start empty",
        ),
    ):
        command.flag("--yes", "do not ask")
    add_command(
        commands, "migrate", "local.migrate", "make or upgrade the database, backing it up first"
    )
    add_command(commands, "prune", "local.prune", "remove old logs and samples now").flag(
        "--dry-run", "only count"
    )
    worker = add_command(commands, "worker", "local.worker", "run one more job worker")
    worker.flag("--jobs-only", "leave watching, schedules, alerts and pruning to a scheduler")
    scheduler = add_command(
        commands, "scheduler", "local.scheduler", "watch, schedule and alert, but run no job"
    )
    for command in (worker, scheduler):
        command.add_argument(
            "--pulse",
            metavar="FILE",
            type=Path,
            help="touch it at each heartbeat, for a health check",
        )
    service = commands.add_parser("service", help="run the panel as a systemd service")
    verbs = service.add_subparsers(metavar="VERB", required=True)
    install = add_command(
        verbs, "install", "service.install", "start the panel now, and at every boot"
    )
    install.flag("--print", "only print the unit")
    add_serving_options(install)
    add_command(verbs, "remove", "service.remove", "stop and remove the service; the data stays")
