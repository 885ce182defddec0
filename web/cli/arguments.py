"""The commands and their options. Each names its function as `module.function`, imported only when it runs."""

from typing import Any

from web.cli import (
    benchmarks,
    bundles,
    catalogue,
    explain,
    history,
    imports,
    matrix,
    operations,
    planner,
    repair,
    security,
    sharing,
    storage,
    switches,
    team,
    updates,
)
from web.cli.parser import Parser, add_command, name_list, pair


def parser() -> Parser:
    root = Parser(
        prog="patchbay", description="The control panel for small clusters of GB10 workstations."
    )
    commands = root.add_subparsers(metavar="COMMAND", required=True)
    for add_group in (_panel, _nodes, _network, _serving):
        add_group(commands)
    for area in (
        history,
        repair,
        updates,
        explain,
        bundles,
        imports,
        storage,
        benchmarks,
        catalogue,
        switches,
        matrix,
        planner,
        team,
        sharing,
        security,
        operations,
    ):
        area.declare(commands)
    return root


def _panel(commands: Any) -> None:
    up = add_command(commands, "up", "local.up", "run the whole panel in the foreground")
    operations.add_serving_options(up)
    up.flag("--no-worker", "leave jobs to workers that run apart")
    up.add_argument("--demo", metavar="LAYOUT", nargs="?", const="", help="add simulated clusters")
    invite = add_command(
        commands, "invite", "local.invite", "print a link that creates a teammate's account"
    )
    invite.flag("--admin", "make it an admin's")
    roles = ["viewer", "operator", "admin"]
    invite.add_argument(
        "--role", choices=roles, default="operator", help="on the clusters (%(default)s)"
    )
    invite.add_argument(
        "--cluster", action="append", default=[], help="needed if the panel has several"
    )
    invite.add_argument(
        "--all-clusters",
        action="append_const",
        const="*",
        dest="cluster",
        help="all that there are",
    )
    reset = add_command(
        commands, "reset-password", "local.reset_password", "set a person's password", "username"
    )
    reset.flag("--password-stdin", "read it from stdin")
    add_command(
        commands, "django", "", "run one of Django's own commands; it must be the first word"
    )


def _nodes(commands: Any) -> None:
    status = add_command(
        commands, "status", "nodes.status", "show what is stored and running, and the last verdict"
    )
    status.add_argument("cluster", metavar="CLUSTER", nargs="?")
    add = add_command(
        commands, "add", "nodes.add", "enrol nodes, creating the cluster if it is new", "cluster"
    )
    add.add_argument(
        "hosts", metavar="HOST", nargs="+", help="a name, an address, or user@host:port"
    )
    add.add_argument("--user", metavar="U", help="the login, where HOST names none")
    add.flag("--password-stdin", "read a password from stdin; it is kept, encrypted, for sudo")
    add.flag("--no-keep-password", "use the password now, and ask for it for each job")
    add.add_argument("--key", metavar="FILE", help="log in with this private key")
    add.flag("--accept-host-keys", "trust the host keys that the nodes offer")
    add.add_argument(
        "--fingerprint",
        metavar="SHA256:...",
        action="append",
        default=[],
        help="trust this host key",
    )
    remove = add_command(
        commands, "remove", "nodes.remove", "take a node out of a cluster", "cluster", "node"
    )
    remove.flag("--clean", "also take Patchbay's configuration and keys off the node")
    remove.flag("--yes", "do not ask")
    reboot = add_command(
        commands, "reboot", "nodes.reboot", "reboot nodes and wait for them", "cluster"
    )
    reboot.add_argument(
        "--nodes", metavar="A,B", type=name_list, action="extend", default=[], help="these, not all"
    )
    reboot.flag("--yes", "do not ask")
    reboot.flag("--allow-bad-kernel", "boot an installed kernel that is known to be bad")
    reboot.flag(
        "--force", "even under a running model; Patchbay's own are stopped and brought back"
    )


def _network(commands: Any) -> None:
    add_command(
        commands, "discover", "network.discover", "find the cables and record them", "cluster"
    )
    apply = add_command(
        commands, "apply", "network.apply", "show the network change and apply it", "cluster"
    )
    apply.flag("--dry-run", "only show it")
    apply.flag("--yes", "do not ask")
    meaning = "how long a node waits for the panel's confirmation before it undoes the change"
    apply.add_argument("--rollback-after", metavar="SECONDS", type=int, help=meaning)
    apply.flag("--force", "even under a running model")
    apply.add_argument(
        "--within", metavar="RANGE", default="", help="take subnets from it, such as 10.10.0.0/16"
    )
    source = apply.add_mutually_exclusive_group()
    source.add_argument(
        "--adopt",
        dest="source",
        action="store_const",
        const="adopt",
        help="keep what the nodes have",
    )
    source.add_argument(
        "--fresh", dest="source", action="store_const", const="fresh", help="plan anew"
    )
    source.add_argument(
        "--preset", dest="source", choices=["nvidia-ring"], help="use NVIDIA's addresses"
    )
    source.add_argument(
        "--again", action="store_true", help="use the plan that was last rolled back"
    )
    rollback = add_command(
        commands, "rollback", "network.rollback", "undo the last network change", "cluster"
    )
    rollback.flag("--yes", "do not ask")
    rollback.flag("--force", "even under a running model")
    validate = add_command(commands, "validate", "network.validate", "check every link", "cluster")
    validate.flag("--full", "also measure bandwidth")
    validate.add_argument(
        "--seconds", metavar="S", type=int, help="the length of each bandwidth test"
    )
    validate.flag("--force", "measure even under a running model")


def _serving(commands: Any) -> None:
    launch = add_command(
        commands,
        "launch",
        "serving.launch",
        "start a model and wait for an answer",
        "cluster",
        "recipe",
    )
    launch.add_argument(
        "--nodes",
        metavar="A,B",
        type=name_list,
        action="extend",
        default=[],
        help="run it on these",
    )
    launch.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=pair,
        action="append",
        default=[],
        help="change a default",
    )
    launch.flag("--restart", "launch it again if a rank dies or a node reboots, up to three times")
    launch.flag("--dry-run", "only give the plan and its preflight")
    does = "start a recipe's last deployment again, exactly as it ran"
    again = add_command(commands, "relaunch", "serving.relaunch", does, "cluster", "recipe")
    again.add_argument(
        "--nodes",
        metavar="A,B",
        type=name_list,
        action="extend",
        default=[],
        help="the copy on these",
    )
    again.flag("--restart", "from now on, also launch it again if it dies")
    again.flag("--dry-run", "only give the plan and its preflight")
    for name, does in (
        ("stop", "stop every rank of a model"),
        ("logs", "follow every rank's log until Ctrl-C"),
    ):
        add_command(commands, name, f"serving.{name}", does, "cluster", "recipe").add_argument(
            "--nodes",
            metavar="A,B",
            type=name_list,
            action="extend",
            default=[],
            help="only the copy on these",
        )
