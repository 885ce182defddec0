"""`reset keys` and `reset database`."""

from argparse import Namespace
from collections.abc import Callable

from cluster.results import Result
from cluster.text import listed
from web.cli import report, terminal
from web.cli.report import Report
from web.panel.up import database, state


def keys(args: Namespace) -> Report:
    _take_home()
    from tasks.panel.backup import resetting

    with database.errors_named():
        done = resetting.reset_keys(_confirmation(args))
    results = [
        Result(
            "reset.keys",
            "info",
            (),
            f"The panel can start again. What was there is in {done.kept}.",
        )
    ]
    if done.forgotten:
        summary = f"These have lost their secret: {listed(done.forgotten)}."
        fix = (
            "Enter each password, secret and destination again. Stop each running model, and launch"
            " it anew."
        )
        results.append(Result("vault.unreadable", "warn", (), summary, fix))
    if done.new_ssh_key:
        fix = (
            "Add each node again with `patchbay add`. Remove the old key from its"
            " ~/.ssh/authorized_keys."
        )
        results.append(
            Result(
                "ssh.panel_key",
                "warn",
                (),
                "The panel has a new SSH key, which no node has yet.",
                fix,
            )
        )
    return report.of_results(results)


def empty_database(args: Namespace) -> Report:
    _take_home()
    from tasks.panel.backup import resetting

    with database.errors_named():
        kept = resetting.reset_database(_confirmation(args))
    summary = f"The next start makes an empty panel. What was there is in {kept}."
    fix = "Add the nodes again. They have kept their network, and `patchbay apply` adopts it."
    return report.of_results([Result("reset.database", "warn", (), summary, fix)])


def _take_home() -> None:
    database.open_used()
    state.lock()
    state.keep_workers_out()


def _confirmation(args: Namespace) -> Callable[[str], None]:
    return (lambda question: None) if args.yes else terminal.confirm
