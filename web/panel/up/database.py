"""Sets Django up for the commands that work on the data folder itself, and keeps the database current."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command
from django.db import DatabaseError, connection

from cluster import home
from cluster.results import Problem
from web.database_settings import SQLITE_FILE
from web.panel.up import settings_file, state

logger = logging.getLogger(__name__)


def set_up_django() -> None:
    state.make_home_private()
    settings_file.load()
    for name in (
        "session.key",
        home.TOKEN_FILE,
    ):  # made anew, these only end logins; empty, they would be no secret
        path = home.folder() / name
        if path.exists() and not path.read_bytes().strip():
            path.unlink()
    os.environ["DJANGO_SETTINGS_MODULE"] = "web.settings"
    django.setup()


def open_used() -> None:
    """For a command beside the panel, whose shell may lack the panel's settings."""
    last = state.read()
    if not last and not (home.folder() / "session.key").exists():
        fix = "Run this on the panel's machine, with its PATCHBAY_HOME, after `patchbay up`."
        raise Problem("cli.home", f"No panel has run from {home.folder()}.", fix)
    set_up_django()
    if last.get("database") not in (None, connection.vendor):
        summary = (
            f"This panel last ran on {last['database']}, but these settings name"
            f" {connection.vendor}."
        )
        fix = (
            "Set PATCHBAY_DATABASE_URL as for the panel, here or in"
            f" {home.folder() / settings_file.NAME}."
        )
        raise Problem("up.database", summary, fix)


@contextmanager
def errors_named() -> Iterator[None]:
    try:
        yield
    except (DatabaseError, UnicodeDecodeError) as error:
        from tasks.health.database import fault_behind

        fault = fault_behind(error)
        if fault and fault.check != "panel.database":
            raise fault from None
        if not isinstance(error, DatabaseError):
            raise
        where = (
            "PATCHBAY_DATABASE_URL"
            if connection.vendor != "sqlite"
            else connection.settings_dict["NAME"]
        )
        raise Problem(
            "up.database", f"Cannot use the database: {str(error).strip()}", f"Check {where}."
        ) from None


def migrate(take_home: bool = False) -> None:
    """With nothing to do, it may run beside a panel."""
    from tasks.panel.backup import saving, soundness

    with errors_named():
        soundness.require_sound()
        done, due = _migrations()
        if due:
            if take_home:
                state.lock()
            held = state.keep_workers_out()
            if done:
                # Named by the state, so that an upgrade which fails again and again pushes no older backup out.
                logger.warning(
                    "backed up to %s before upgrading the database",
                    saving.save_first(f"upgrade-{done}"),
                )
            call_command("migrate", interactive=False, verbosity=0)
            os.close(held)
    for file in home.folder().glob(f"{SQLITE_FILE}*"):
        file.chmod(0o600)


def require_current() -> None:
    from tasks.panel.backup import soundness

    with errors_named():
        soundness.require_no_restore()
        if _migrations()[1]:
            fix = "Run `patchbay migrate`, or start `patchbay up`, first."
            raise Problem("up.database", "The database has yet to be made or upgraded.", fix)


def _migrations() -> tuple[int, int]:
    """How many are done, and how many due."""
    from django.db.migrations.loader import MigrationLoader

    loader = MigrationLoader(connection)
    done, known = set(loader.applied_migrations), set(loader.graph.nodes)
    if done - known:
        fix = (
            f"Upgrade Patchbay, or restore an older backup from {home.folder() / 'backups'} into an"
            " empty folder."
        )
        raise Problem("up.database", "A newer Patchbay has upgraded this database.", fix)
    return len(done), len(known - done)
