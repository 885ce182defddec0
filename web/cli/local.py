"""The commands that work on the data folder itself, and so only on the panel's machine."""

import json
import sys
from argparse import Namespace
from typing import NoReturn

from cluster import home
from cluster.results import Problem, Result
from web.cli import report, terminal, tls_options
from web.cli.operations import DEFAULT_PORT
from web.cli.report import Report
from web.panel.gate import options
from web.panel.up import database, state


def up(args: Namespace) -> NoReturn:
    from web.panel.up import panel

    def announce(started: panel.Started) -> None:
        lines = [
            f"Patchbay is running at {started.url}",
            f"Its data is in {home.folder()}",
            *started.notes,
        ]
        if started.setup_link:
            lines += [
                "",
                "Open this one-time link to create the admin's account:",
                f"  {started.setup_link}",
                "",
            ]
        terminal.write(
            "\n".join([*lines, "Ctrl-C stops it."]), sys.stderr if args.json else sys.stdout
        )
        if args.json:
            print(
                json.dumps(report.of_results(url=started.url, setup_link=started.setup_link)),
                flush=True,
            )

    tls_options.into_settings(args)
    panel.run(
        args.bind, args.port, args.demo is not None, args.demo or None, not args.no_worker, announce
    )


def worker(args: Namespace) -> NoReturn:
    from web.panel.up import panel

    panel.run_worker(runs_jobs=True, schedules=not args.jobs_only, pulse=args.pulse)


def scheduler(args: Namespace) -> NoReturn:
    from web.panel.up import panel

    panel.run_worker(runs_jobs=False, schedules=True, pulse=args.pulse)


def migrate(args: Namespace) -> Report:
    database.set_up_django()
    database.migrate(take_home=True)
    return report.of_results([Result("up.database", "pass", (), "The database is up to date.")])


def prune(args: Namespace) -> Report:
    _open_home()
    from tasks.panel import pruning

    days = pruning.keep_days()
    count = pruning.due(days).count() if args.dry_run else pruning.prune(days)
    summary = (
        f"Jobs whose logs and samples {'would be' if args.dry_run else 'were'} removed: {count}."
    )
    return report.of_results([Result("prune.done", "info", (), summary)], jobs=count, days=days)


def invite(args: Namespace) -> Report:
    url = _open_home()
    from web.team import accounts, invitations

    secret = accounts.invite(args.admin, args.role, args.cluster)
    whose = "an admin's account" if args.admin else "an account"
    summary = f"This link creates {whose}, once, within {invitations.LIFE.days} days."
    results = [Result("account.invitation", "info", (), summary), *accounts.role_given_by(secret)]
    return report.of_results(results, link=f"{url}/join/{secret}")


def reset_password(args: Namespace) -> Report:
    _open_home()
    from web.team import accounts

    user = accounts.person(args.username)
    if args.password_stdin:
        password = terminal.password_from_stdin()
    elif not terminal.can_ask():
        raise Problem("cli.password", "There is no terminal to ask on.", "Pass --password-stdin.")
    elif (password := terminal.ask_password(f"New password for {user}: ")) != terminal.ask_password(
        "Again: "
    ):
        raise Problem(
            "cli.password", "The two passwords differ, so nothing was changed.", "Try again."
        )
    accounts.reset_password(user, password)
    summary = (
        f"{user} has a new password, and is logged out everywhere. Their tokens and links are"
        " revoked."
    )
    return report.of_results([Result("account.password", "info", (), summary)])


def django(argv: list[str]) -> None:
    from django.core.management import execute_from_command_line

    database.set_up_django()
    execute_from_command_line(["patchbay django", *argv])


def _open_home() -> str:
    """Returns the address that the panel has, or last had, or would have."""
    database.open_used()
    database.require_current()
    return str(
        state.read().get("shared_url") or options.public_url() or f"http://127.0.0.1:{DEFAULT_PORT}"
    )
