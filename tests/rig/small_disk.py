"""A small file system for a panel's data folder, which a test fills as a download would.

It needs root.
"""

import os
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

from tests.support import migrated
from tests.support.harness import wait_for
from web.database_settings import SQLITE_FILE


class SmallDisk:
    """Mounted on `folder`, which it leaves as an ordinary folder with the same files."""

    def __init__(self, folder, size="256M"):
        self.folder, self.size = folder, size
        self._download = folder / "download"
        self._downloading = threading.Event()

    def __enter__(self):
        self.folder.mkdir(parents=True)
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={self.size},mode=700", "small", self.folder],
            check=True,
        )
        return self

    def __exit__(self, *_):
        self.free()
        kept = self.folder.with_name(f"{self.folder.name}-kept")
        try:
            shutil.copytree(self.folder, kept, ignore=shutil.ignore_patterns("*.sock"))
        finally:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        kept.replace(self.folder)

    def add_database(self):
        migrated.copy_to(self.folder / SQLITE_FILE)

    def free_bytes(self):
        return shutil.disk_usage(self.folder).free

    def take(self, size):
        with self._download.open("ab") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), size)

    def fill(self):
        """Take all the room, and from now on whatever is freed."""
        while free := self.free_bytes():
            self.take(free)
        self._downloading.set()
        self._downloader = threading.Thread(target=self._keep_full)
        self._downloader.start()

    def _keep_full(self):
        while self._downloading.is_set():
            free = self.free_bytes()
            if free:
                self.take(free)
            time.sleep(0.005)

    def spend_reserve(self):
        """Write to the database until it takes nothing more, as hours of work on a full disk would."""
        with closing(self._connect()) as database:
            database.execute("CREATE TABLE ballast (bytes)")
            for size in (2**20, 2**16, 2**12):
                _until_full(database, f"INSERT INTO ballast VALUES (zeroblob({size}))")
            _until_full(database, "PRAGMA user_version = 0")

    def free(self):
        if self._downloading.is_set():
            self._downloading.clear()
            self._downloader.join()
        self._download.unlink(missing_ok=True)

    def drop_ballast(self):
        """Give its room back to the disk, or each ballast would be larger than the last.

        Then await a new reserve.
        """
        with closing(self._connect()) as database:
            for statement in ("PRAGMA secure_delete = OFF", "DROP TABLE ballast", "VACUUM"):
                database.execute(statement).fetchall()
            wait_for(
                lambda: not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0],
                "a checkpoint",
            )
            wait_for(
                lambda: database.execute("PRAGMA freelist_count").fetchall()[0][0] > 100,
                "the reserve",
            )

    def _connect(self):
        return sqlite3.connect(self.folder / SQLITE_FILE, timeout=20, isolation_level=None)


def _until_full(database, statement):
    while True:
        try:
            database.execute(statement)
        except sqlite3.OperationalError as error:
            assert error.sqlite_errorcode & 0xFF in (
                sqlite3.SQLITE_FULL,
                sqlite3.SQLITE_IOERR,
            ), error
            return
