"""Tests the database, and tells its faults (full, damaged, absent) from bugs."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import Error, InterfaceError, OperationalError, connection

from cluster import disk, home, panel_faults
from cluster.panel_faults import PanelFault

DAMAGE_FILE = "database.damaged"  # one process tells the others; the next start checks again

SQLITE_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# Damage that comes with no such code: in the header, the list of tables, or a stored text.
SQLITE_GARBLED = ("unsupported file format", "no such table", "Could not decode to UTF-8")
SQLITE_UNUSABLE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
)
# PostgreSQL's SQLSTATE codes, whole or by their class.
POSTGRES_FULL = "53100"
POSTGRES_DAMAGED = ("XX001", "XX002")
POSTGRES_UNUSABLE = ("08", "25006", "53", "57P", "58")
POSTGRES_BUSY = ("55P03", "40P01")


def fault_behind(error: BaseException | None) -> PanelFault | None:
    """Return the panel's fault that led to this error, if one did. It reads no database."""
    while error is not None:
        if isinstance(error, PanelFault):
            return error
        if disk.explains(error):
            return panel_faults.disk_full()
        if isinstance(error, UnicodeDecodeError) and error.object.startswith(
            b"malformed database schema"
        ):
            # SQLite's message quotes the garbled bytes, so Python could not read it.
            return _note_damage()
        if isinstance(error, Error):
            fault = _of_sqlite(error) if connection.vendor == "sqlite" else _of_postgres(error)
            if fault:
                return fault
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def unless_damaged() -> Iterator[None]:
    """Leave the block without an error if the database turns out to be damaged."""
    try:
        yield
    except Exception as error:
        if not is_damage(error):
            raise


def is_damage(error: BaseException) -> bool:
    fault = fault_behind(error)
    return fault is not None and fault.check == "panel.damaged"


def _of_sqlite(error: Error) -> PanelFault | None:
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF  # the rest only refines it
    if code in SQLITE_DAMAGED or str(error).startswith(SQLITE_GARBLED):
        return _note_damage()
    if code == sqlite3.SQLITE_BUSY and damage_file().exists():
        return damaged()
    if code not in SQLITE_UNUSABLE:
        return None
    if disk.room().is_full:
        return panel_faults.disk_full()
    return panel_faults.sqlite_unusable(str(error))


def _of_postgres(error: Error) -> PanelFault | None:
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if state == POSTGRES_FULL:
        return panel_faults.postgres_disk_full()
    if state in POSTGRES_DAMAGED:
        return _note_damage()
    has_no_server = not state and isinstance(error, OperationalError | InterfaceError)
    if has_no_server or state.startswith(POSTGRES_UNUSABLE):
        return panel_faults.postgres_unusable(str(error).strip().partition("\n")[0])
    return None


def is_busy(error: BaseException | None) -> bool:
    """Say whether a write gave up waiting for its turn."""
    cause = error and error.__cause__
    code = getattr(cause, "sqlite_errorcode", 0)
    state = getattr(cause, "sqlstate", "")
    return code & 0xFF == sqlite3.SQLITE_BUSY or state in POSTGRES_BUSY


def damage_file() -> Path:
    return home.folder() / DAMAGE_FILE


def place() -> str:
    name = connection.settings_dict["NAME"]
    return str(name) if connection.vendor == "sqlite" else f"the PostgreSQL database {name}"


def damaged() -> PanelFault:
    return panel_faults.database_damaged(place())


def _note_damage() -> PanelFault:
    with suppress(OSError):
        damage_file().touch()
    return damaged()


def require_intact() -> None:
    """Read all of SQLite's file, and raise if it is damaged. PostgreSQL has no such check."""
    if connection.vendor == "sqlite":
        # The first also compares indexes.
        check = "integrity_check" if damage_file().exists() else "quick_check"
        with connection.cursor() as cursor:
            if cursor.execute(f"PRAGMA {check}(1)").fetchone() != ("ok",):
                raise _note_damage()


def require_file() -> None:
    """Raise if SQLite's file was deleted or emptied under the panel."""
    path = Path(place())
    if connection.vendor == "sqlite" and not (path.exists() and path.stat().st_size):
        # Each new connection would wait for the older ones to close, which some never do.
        connection.settings_dict["OPTIONS"]["timeout"] = 0
        raise _note_damage()


def try_writing() -> None:
    """Write something that changes no data.

    On PostgreSQL it needs new room, which an update in place would not.
    """
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM django_migrations")
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA user_version = 0")
        else:
            cursor.execute(
                "CREATE TEMP TABLE IF NOT EXISTS room_probe (filler text) ON COMMIT DELETE ROWS"
            )
            cursor.execute(
                "INSERT INTO room_probe SELECT repeat('x', 1000) FROM generate_series(1, 256)"
            )
