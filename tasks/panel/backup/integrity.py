"""Checks that a data folder has lost nothing, so that no start or backup hides a loss."""

from pathlib import Path

from cluster import home, panel_faults, vault
from cluster.results import Problem
from tasks.health import database, keys
from tasks.panel.backup import tables

RESTORING_FILE = "restore.unfinished"


def restoring_file() -> Path:
    """Return the file that exists from a restore's first change to its last."""
    return home.folder() / RESTORING_FILE


def require_no_restore() -> None:
    if restoring_file().exists():
        summary = (
            f"A restore into {home.folder()} did not finish, so only part of the panel is there."
        )
        fix = (
            "Run `patchbay restore FILE` again."
            " Without that backup, `patchbay reset database` starts an empty panel."
        )
        raise Problem("restore.unfinished", summary, fix)


def require_complete(every_secret: bool = False) -> None:
    """Raise unless this is a new folder, or a whole panel whose keys fit its database."""
    require_no_restore()
    require_database()
    keys.require_fitting(tables.present_models(), every_secret)


def is_emptied() -> bool:
    has_run = any((home.folder() / name).exists() for name in (home.TOKEN_FILE, vault.KEY_FILE))
    return has_run and not tables.has_accounts()


def require_database() -> None:
    """Raise if the database is damaged, or empty although a panel has run here."""
    database.require_intact()
    database.damage_file().unlink(missing_ok=True)
    if is_emptied():
        summary = (
            f"A panel has run from {home.folder()}, but {database.place()} is missing or empty."
        )
        fix = (
            "If its data is in another database, set PATCHBAY_DATABASE_URL as before. Or:"
            f" {panel_faults.RESTORE}"
            " Without a backup, `patchbay reset database` starts an empty panel."
        )
        raise Problem("up.database", summary, fix)
