"""Makes a backup while the panel goes on working."""

from collections.abc import Iterator
from pathlib import Path

from django.utils import timezone

from cluster import home
from cluster.results import Problem
from web.backup import archive, files, tables

FOLDER = "backups"
KEPT = 5  # of those that the panel makes unasked


def save(path: Path, passphrase: str = "") -> None:
    if path.exists() and not _may_be_replaced(path):
        raise Problem("backup.file", f"{path} exists, and is not a backup.", "Give the name of a new file.")
    archive.write(path, _lines(), passphrase)


def save_first(name: str) -> Path:
    """Before a step that cannot be undone."""
    folder = home.folder() / FOLDER
    folder.mkdir(exist_ok=True)
    save(path := folder / f"before-{name}.backup")
    for old in sorted(folder.glob("before-*.backup"), key=lambda one: -one.stat().st_mtime)[KEPT:]:
        old.unlink()
    return path


def _may_be_replaced(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not path.stat().st_size or archive.is_backup(file)


def _lines() -> Iterator[archive.Line]:
    while True:
        keys = files.dump(files.KEYS)
        with tables.snapshot():
            if keys != files.dump(files.KEYS):  # a rotation: these keys might not open this moment's secrets
                continue
            migrations = tables.applied()
            if tables.unknown(migrations):
                raise Problem("backup.version", "A newer Patchbay has used this database.", "Back it up with that one.")
            yield {archive.MARK: archive.FORMAT, "made_at": timezone.now().isoformat(), "migrations": migrations}
            yield from (*keys, *files.dump(files.OTHERS))
            yield from tables.dump(migrations)
            return
