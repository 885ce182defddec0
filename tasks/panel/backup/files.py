"""Reads and writes the files of the data folder that belong in a backup."""

import os
from base64 import b64decode, b64encode
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from cluster import home
from tasks.panel.backup.archive import Line, damaged

KEYS = ("*.key", "id_*", "token")
OTHERS = ("known-bad.yaml", "demo/*")
ALL = (*KEYS, *OTHERS)
LEFT_OUT = ("tls.key",)  # the certificate names this machine


def dump(patterns: tuple[str, ...] = ALL) -> list[Line]:
    lines = []
    for pattern in patterns:
        for path in sorted(home.folder().glob(pattern.replace("/*", "/**/*"))):
            if path.name in LEFT_OUT:
                continue
            # A temporary file may have been renamed just now.
            with suppress(FileNotFoundError, IsADirectoryError):
                name = path.relative_to(home.folder()).as_posix()
                lines.append({"file": name, "content": b64encode(path.read_bytes()).decode()})
    return lines


def check(line: Line) -> None:
    """Raise if the line names a file that no backup holds, so that a restore cannot write it."""
    name = PurePosixPath(line["file"])
    patterns = [pattern for pattern in ALL if ("/" in pattern) == (len(name.parts) > 1)]
    if ".." in name.parts or not any(fnmatchcase(str(name), pattern) for pattern in patterns):
        raise damaged()


def lost_by(incoming: Collection[Line]) -> list[Line]:
    """Return the files here that restoring these would not bring back.

    `session.key` does not count: any command makes one, and it only signs logins.
    """
    return [line for line in dump() if line not in incoming and line["file"] != "session.key"]


def clear(patterns: tuple[str, ...] = ALL) -> None:
    for line in dump(patterns):
        (home.folder() / line["file"]).unlink()


def put(line: Line, folder: Path) -> None:
    path = folder / line["file"]
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    with path.open("wb") as file:
        file.write(b64decode(line["content"]))
        file.flush()
        os.fsync(file.fileno())
