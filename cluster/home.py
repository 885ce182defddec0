"""Finds the data folder, and writes its private files. It is quick to import, for the CLI."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

TOKEN_FILE = "token"
CERTIFICATE_FILE = "tls.crt"  # the one that the panel makes for itself


def folder() -> Path:
    chosen = os.environ.get("PATCHBAY_HOME")
    if chosen:
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("patchbay")


def has_lost(name: str) -> bool:
    """Say whether this key file is missing from a folder in which a panel has run."""
    return not (folder() / name).exists() and (folder() / TOKEN_FILE).exists()


def secret_file(name: str, generate: Callable[[], str]) -> str:
    """Read a file that only the owner may read, making it first if need be.

    Processes that race get the same one.
    """
    path = folder() / name
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(generate())
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text(errors="replace")  # whoever uses a garbled key says so


def overwrite(name: str, text: str) -> None:
    """Write a short file in place. Once it exists, that needs no room on the disk."""
    with open(os.open(folder() / name, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
        file.write(f"{text}\n")
        file.truncate()


def sync() -> None:
    """Wait until the folder's new and renamed files are on the disk."""
    descriptor = os.open(folder(), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
