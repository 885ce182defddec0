"""Reserves room inside SQLite's own files, so that running jobs can end on a full disk.

A file to delete in time of need would not do: the download that filled the disk would take its room
at once. So the reserve is free pages in the database, and a write-ahead log that has already grown.
SQLite reuses both.
"""

import sqlite3
from functools import cache
from pathlib import Path

from django.db import connection

from cluster import disk


@cache  # which keeps the connection open
def hold_log() -> sqlite3.Connection | None:
    """Keep the write-ahead log while this process lives.

    SQLite deletes it when the last connection closes.
    """
    if connection.vendor != "sqlite":
        return None
    holder = sqlite3.connect(connection.settings_dict["NAME"])
    holder.execute("PRAGMA schema_version").fetchall()
    return holder


def keep() -> None:
    """Fill the reserve up while there is room, and make it last while there is none."""
    room = disk.room()
    if not room.is_full:
        disk.keep_spare()
    if connection.vendor != "sqlite":
        return
    log = Path(f"{connection.settings_dict['NAME']}-wal")
    with connection.cursor() as cursor:
        # The last round may have been cut short.
        cursor.execute("DROP TABLE IF EXISTS disk_reserve")
        if room.is_full:
            # So that the log starts again from its beginning.
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
        elif _free_bytes() < room.reserve * 3 / 4 or log.stat().st_size < room.reserve:
            cursor.execute(f"CREATE TABLE disk_reserve AS SELECT zeroblob({room.reserve})")
            # Only now does the database's file grow.
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
            cursor.execute("DROP TABLE disk_reserve")


def is_running_out() -> bool:
    """Say whether the disk is full, and what is left of the reserve is needed for jobs to end."""
    room = disk.room()
    return connection.vendor == "sqlite" and room.is_full and _free_bytes() < room.reserve / 2


def _free_bytes() -> int:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        )
        return int(cursor.fetchone()[0])
