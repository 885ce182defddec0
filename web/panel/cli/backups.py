"""The `backup`, `restore` and `reset` commands.

They work on the data folder, so that no key crosses HTTP. Each imports Django only when it runs.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from click import argument

from cluster import home
from cluster.results import Problem, Result
from cluster.text import listed
from web.core import panel_state
from web.core.cli import report, terminal
from web.core.cli.commands import Group, command, flag, require_at_most_one, yes_option
from web.core.cli.report import Report

PASSPHRASE = "PATCHBAY_PASSPHRASE"

reset = Group("reset", help="Go on without a backup, after a key or the database is lost.")

passphrase_option = flag("--passphrase-stdin", help="Read the passphrase from stdin.")


@command()
@argument("file")
@flag("--passphrase", "required", help="Insist on a passphrase. A terminal is asked anyway.")
@flag("--no-passphrase", help="Do not encrypt the backup, and do not ask.")
@passphrase_option
def backup(file: str, required: bool, no_passphrase: bool, passphrase_stdin: bool) -> Report:
    """Save everything that the panel stores, with its keys."""
    from web.panel.up import database

    if file == "-":
        raise Problem("backup.file", "A backup goes to a file, not to stdout.", "Give its name.")
    require_at_most_one(no_passphrase=no_passphrase, passphrase=required or passphrase_stdin)
    path = Path(file).expanduser().absolute()
    database.open_existing()
    from cluster import audit
    from tasks.panel.backup import saving

    passphrase = "" if no_passphrase else _new_passphrase(passphrase_stdin, required)
    encrypted = bool(passphrase)
    with database.explain_errors():
        saving.save(path, passphrase)
    # The backup stands even if the database is of an older version, or cannot be written to.
    with suppress(Problem), database.explain_errors():
        database.require_current()
        audit.record(audit.COMMAND_LINE, "backup.create", path, after={"encrypted": encrypted})
    results = [Result("backup.made", "pass", (), f"The panel is backed up to {path}.")]
    if not encrypted:
        summary = "The backup is not encrypted, and holds the keys to every node."
        fix = f"Keep it private, or set {PASSPHRASE}."
        results.append(report.note("backup.clear", summary, fix))
    return report.of_results(results, file=str(path), encrypted=encrypted)


@command()
@argument("file", help="A backup, or - for stdin.")
@flag("--replace", help="Replace the panel that is there, after backing it up.")
@flag("--keys", help="Take only the keys that this panel has lost, and keep its database.")
@passphrase_option
def restore(file: str, replace: bool, keys: bool, passphrase_stdin: bool) -> Report:
    """Fill an empty data folder from a backup."""
    from django.db import connection

    from web.panel.up import database

    if file == "-" and passphrase_stdin:
        summary = "The backup and its passphrase cannot both be on stdin."
        raise Problem("backup.passphrase", summary, f"Set {PASSPHRASE}.")

    def passphrase() -> str:
        return _given_passphrase(passphrase_stdin) or _ask("The backup's passphrase: ")

    with _open_seekable(file) as source:
        database.set_up_django()
        with _data_folder_locked():
            from tasks.panel.backup import restoring

            if keys:
                made_at, old = restoring.restore_keys(source, passphrase)
            else:
                made_at, old = restoring.restore(source, passphrase, replace)
    if keys:
        summary = (
            f"The lost keys are back, and the database is as it was. The old files are in {old}."
        )
        return report.of_results([Result("backup.restored", "pass", (), summary)], made_at=made_at)
    last = panel_state.read()
    if last:
        panel_state.write(**last | {"database": connection.vendor})
    summary = (
        f"{home.folder()} now holds the panel as of {made_at[:16].replace('T', ' ')} UTC."
        " Start it, and validate each cluster."
    )
    results = [Result("backup.restored", "pass", (), summary)]
    if old:
        results.append(report.note("backup.made", f"What was there is in {old}."))
    return report.of_results(results, made_at=made_at)


@reset.command("keys")
@yes_option
def reset_keys(yes: bool) -> Report:
    """Replace lost keys, and forget the secrets that no key opens."""
    from web.panel.up import database

    database.open_existing()
    with _data_folder_locked():
        from tasks.panel.backup import resetting

        done = resetting.reset_keys(_agree if yes else terminal.confirm)
    summary = f"The panel can start again. What was there is in {done.kept}."
    results = [report.note("reset.keys", summary)]
    if done.forgotten:
        summary = f"These have lost their secret: {listed(done.forgotten)}."
        fix = (
            "Enter each password, secret and destination again."
            " Stop each running model, and launch it again."
        )
        results.append(Result("vault.unreadable", "warn", (), summary, fix))
    if done.new_ssh_key:
        summary = "The panel has a new SSH key, which no node has yet."
        fix = (
            "Add each node again with `patchbay add`."
            " Remove the old key from its ~/.ssh/authorized_keys."
        )
        results.append(Result("ssh.panel_key", "warn", (), summary, fix))
    return report.of_results(results)


@reset.command("database")
@yes_option
def reset_database(yes: bool) -> Report:
    """Move a broken database away, so that the panel starts empty."""
    from web.panel.up import database

    database.open_existing()
    with _data_folder_locked():
        from tasks.panel.backup import resetting

        kept = resetting.reset_database(_agree if yes else terminal.confirm)
    summary = f"The next start makes an empty panel. What was there is in {kept}."
    fix = "Add the nodes again. They still have their addresses, and `patchbay apply` keeps those."
    return report.of_results([Result("reset.database", "warn", (), summary, fix)])


def _agree(question: str) -> None:
    """Stand in for `terminal.confirm` after --yes."""


@contextmanager
def _data_folder_locked() -> Iterator[None]:
    """Keep the panel and its workers out until this process ends, and explain database errors."""
    from web.panel.up import database

    panel_state.lock()
    panel_state.keep_workers_out()
    with database.explain_errors():
        yield


def _open_seekable(file: str) -> IO[bytes]:
    """Open a backup. A pipe is copied first, since a backup is read twice."""
    try:
        source = sys.stdin.buffer if file == "-" else Path(file).expanduser().open("rb")
        if source.seekable():
            return source
        panel_state.make_home_private()
        copy = tempfile.TemporaryFile(dir=home.folder())  # noqa: SIM115
        shutil.copyfileobj(source, copy)
    except OSError as error:
        summary = f"Cannot read {file}: {error.strerror}."
        raise Problem("backup.file", summary, "Check the path.") from None
    return copy


def _given_passphrase(from_stdin: bool) -> str:
    if from_stdin:
        return terminal.password_from_stdin("--passphrase-stdin")
    return os.getenv(PASSPHRASE, "")


def _ask(prompt: str) -> str:
    passphrase = terminal.can_ask() and terminal.ask_password(prompt)
    if not passphrase:
        fix = f"Type one, pass --passphrase-stdin, or set {PASSPHRASE}."
        raise Problem("backup.passphrase", "This needs a passphrase.", fix)
    return passphrase


def _new_passphrase(from_stdin: bool, required: bool) -> str:
    """Return the given passphrase, or else ask a person for one. A script may go without."""
    given = _given_passphrase(from_stdin)
    if given or not (required or terminal.can_ask()):
        return given
    if not required:
        terminal.say(
            "A backup holds root on every node, so it is encrypted."
            " To leave it open, pass --no-passphrase."
        )
    passphrase = _ask("The backup's passphrase: ")
    if passphrase != _ask("Again: "):
        summary = "The two passphrases differ, so no backup was made."
        raise Problem("backup.passphrase", summary, "Try again.")
    return passphrase
