"""Makes a backup while the panel goes on working."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from django.utils import timezone

from cluster import home
from cluster.results import Problem
from tasks.panel.backup import archive, atomic_write, files, integrity, tables

FOLDER = "backups"
LOCK_FILE = "backup.lock"
KEPT = 5  # of the backups that the panel makes by itself


class Contents(NamedTuple):
    first_start: str  # tells one panel from another: a restore keeps it
    clusters: int


def save(path: Path, passphrase: str = "") -> None:
    """Back up an intact panel. Replace a file only if it is an earlier backup of the same panel."""
    integrity.require_complete(every_secret=True)
    path = Path(os.path.realpath(path))  # replace the file that a link names, and never the link
    if path.exists() and not _is_backup(path):
        fix = "Give the name of a new file."
        raise Problem("backup.file", f"{path} exists, and is not a backup.", fix)
    with _writing(path) as draft:
        archive.write(draft, _lines(), passphrase)
        new = _contents(draft, passphrase)  # which also proves that it opens
        if path.exists() and path.stat().st_size:
            _require_successor(path, passphrase, new)


def save_before(name: str) -> Path:
    """Back up before a step that cannot be undone, whether or not the keys fit the database."""
    folder = home.folder() / FOLDER
    folder.mkdir(exist_ok=True)
    path = folder / f"before-{name}.backup"
    with _writing(path) as draft:
        archive.write(draft, _lines(), "")
    for old in sorted(folder.glob("before-*.backup"), key=os.path.getmtime, reverse=True)[KEPT:]:
        old.unlink()
    return path


@contextmanager
def _writing(path: Path) -> Iterator[IO[bytes]]:
    with (home.folder() / LOCK_FILE).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two backups must not share a draft
        try:
            with atomic_write.replacing(path) as draft:
                yield draft
        except OSError as error:
            fix = "Choose a folder that you may write to, with room in it."
            raise Problem("backup.file", f"Cannot write {path}: {error.strerror}.", fix) from None


def _is_backup(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not path.stat().st_size or archive.is_backup(file)


def _contents(file: IO[bytes], passphrase: str) -> Contents:
    joined = []
    clusters = 0
    for line in archive.read(file, lambda: passphrase):
        if line.get("table") == tables.ACCOUNTS:
            joined += [row[line["columns"].index("date_joined")] for row in line["rows"]]
        elif line.get("table") == "cluster_cluster":
            clusters += len(line["rows"])
    return Contents(joined[0] if joined else "", clusters)


def _require_successor(path: Path, passphrase: str, new: Contents) -> None:
    """Raise if replacing this file would lose another panel's clusters."""
    fix = "If you have lost that panel, restore this file. Else give the name of a new file."
    try:
        with path.open("rb") as file:
            old = _contents(file, passphrase)
    except Problem as problem:
        if problem.result.check != "backup.damaged" and not new.clusters:
            summary = (
                f"This panel has no clusters, so it does not replace {path}, which it cannot read."
            )
            raise Problem("backup.file", summary, fix) from None
        return  # the passphrase has changed, or there is nothing to lose
    if old.clusters and old.first_start != new.first_start:
        summary = f"{path} is a backup of another panel, so it was not replaced."
        raise Problem("backup.file", summary, fix)


def _lines() -> Iterator[archive.Line]:
    while True:
        keys = files.dump(files.KEYS)
        with tables.snapshot():
            # After a rotation, the keys that were read might not open this snapshot's secrets.
            if keys != files.dump(files.KEYS):
                continue
            migrations = tables.applied()
            if tables.unknown(migrations):
                summary = "A newer Patchbay has used this database."
                raise Problem("backup.version", summary, "Back it up with that one.")
            yield {
                archive.MARK: archive.FORMAT,
                "made_at": timezone.now().isoformat(),
                "migrations": migrations,
            }
            yield from (*keys, *files.dump(files.OTHERS))
            yield from tables.dump(migrations)
            return
