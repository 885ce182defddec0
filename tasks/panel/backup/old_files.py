"""Saves the files that a restore or a reset will replace, in the data folder's `backups/`."""

from collections.abc import Iterable
from pathlib import Path

from django.db import connection
from django.utils import timezone

from cluster import home
from tasks.panel.backup import files, saving
from tasks.panel.backup.archive import Line


def timestamped(command: str) -> str:
    return f"{command}-{timezone.now():%Y%m%d-%H%M%S}"


def keep_files(lines: Iterable[Line], name: str) -> Path:
    folder = home.folder() / saving.FOLDER / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for line in lines:
        files.put(line, folder)
    return folder


def keep_sqlite(name: str) -> Path:
    """Move the database's files away as they are, and put a copy of the keys beside them."""
    folder = keep_files(files.dump(), name)
    for path in sqlite_files():
        path.rename(folder / path.name)
    return folder


def sqlite_files() -> list[Path]:
    """Close the database, and return its files, but not an owner's copy such as NAME.bak."""
    connection.close()
    name = connection.settings_dict["NAME"]
    paths = (Path(f"{name}{suffix}") for suffix in ("", "-wal", "-shm", "-journal"))
    return [path for path in paths if path.exists()]
