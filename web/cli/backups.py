"""`backup` and `restore`. They work on the data folder itself, so that no key ever crosses HTTP."""

import os
import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import IO

from cluster import home
from cluster.results import Problem, Result
from web.cli import report, terminal
from web.cli.report import Report
from web.panel.up import database, state

PASSPHRASE = "PATCHBAY_PASSPHRASE"


def backup(args: Namespace) -> Report:
    path = Path(args.file).expanduser().absolute()
    if args.file == "-":
        raise Problem("backup.file", "A backup goes to a file, not to stdout.", "Give its name.")
    database.open_used()
    passphrase = _new_passphrase(args)
    from tasks.panel.backup import saving

    with database.errors_named():
        saving.save(path, passphrase)
    _note_made(path, bool(passphrase))
    results = [Result("backup.made", "pass", (), f"The panel is backed up to {path}.")]
    if not passphrase:
        summary = "The backup is not encrypted, and holds the keys to every node."
        results.append(
            Result("backup.clear", "info", (), summary, f"Keep it private, or set {PASSPHRASE}.")
        )
    return report.of_results(results, file=str(path), encrypted=bool(passphrase))


def restore(args: Namespace) -> Report:
    with _open(args) as file:
        database.set_up_django()
        state.lock()
        state.keep_workers_out()
        from django.db import connection

        from tasks.panel.backup import restoring

        with database.errors_named():
            if args.keys:
                done = restoring.restore_keys(file, lambda: _given_passphrase(args) or _ask())
                summary = (
                    "The lost keys are back, and the database is as it was. The old files are in"
                    f" {done.replaced}."
                )
                return report.of_results(
                    [Result("backup.restored", "pass", (), summary)], made_at=done.made_at
                )
            done = restoring.restore(file, lambda: _given_passphrase(args) or _ask(), args.replace)
    last = state.read()
    if last:
        state.write(**last | {"database": connection.vendor})
    summary = (
        f"{home.folder()} now holds the panel as of {done.made_at[:16].replace('T', ' ')} UTC."
    )
    results = [
        Result("backup.restored", "pass", (), f"{summary} Start it, and validate each cluster.")
    ]
    if done.replaced:
        results.append(Result("backup.made", "info", (), f"What was there is in {done.replaced}."))
    return report.of_results(results, made_at=done.made_at)


def _note_made(path: Path, encrypted: bool) -> None:
    """The backup stands even if the database is of an older version, or takes no more."""
    from cluster import audit

    with suppress(Problem), database.errors_named():
        database.require_current()
        audit.record(audit.COMMAND_LINE, "backup.create", path, after={"encrypted": encrypted})


def _open(args: Namespace) -> IO[bytes]:
    """A pipe is copied first, since a backup is read twice."""
    if args.file == "-" and args.passphrase_stdin:
        raise Problem(
            "backup.passphrase",
            "The backup and its passphrase cannot both be on stdin.",
            f"Set {PASSPHRASE}.",
        )
    try:
        source = sys.stdin.buffer if args.file == "-" else Path(args.file).expanduser().open("rb")
        if source.seekable():
            return source
        state.make_home_private()
        shutil.copyfileobj(source, copy := tempfile.TemporaryFile(dir=home.folder()))  # noqa: SIM115
    except OSError as error:
        raise Problem(
            "backup.file", f"Cannot read {args.file}: {error.strerror}.", "Check the path."
        ) from None
    return copy


def _given_passphrase(args: Namespace) -> str:
    return (
        terminal.password_from_stdin("--passphrase-stdin")
        if args.passphrase_stdin
        else os.getenv(PASSPHRASE, "")
    )


def _ask(prompt: str = "The backup's passphrase: ") -> str:
    if not (terminal.can_ask() and (passphrase := terminal.ask_password(prompt))):
        fix = f"Type one, pass --passphrase-stdin, or set {PASSPHRASE}."
        raise Problem("backup.passphrase", "This needs a passphrase.", fix)
    return passphrase


def _new_passphrase(args: Namespace) -> str:
    """Ask a person at a terminal, unless they have chosen. A script is not asked."""
    if args.no_passphrase:
        if args.passphrase or args.passphrase_stdin:
            raise Problem(
                "cli.usage", "--no-passphrase contradicts the other option.", "Give one of the two."
            )
        return ""
    given = _given_passphrase(args)
    if given:
        return given
    if args.passphrase:
        return _ask_twice()
    if not terminal.can_ask():
        return ""
    terminal.say(
        "A backup holds root on every node, so it is encrypted. To leave it open, pass"
        " --no-passphrase."
    )
    return _ask_twice()


def _ask_twice() -> str:
    passphrase = _ask()
    if passphrase != _ask("Again: "):
        raise Problem(
            "backup.passphrase", "The two passphrases differ, so no backup was made.", "Try again."
        )
    return passphrase
