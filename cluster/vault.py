"""Encrypts the database's secrets, under keys that are kept in the data folder.

The key file has one key a line. The first encrypts. The others only decrypt, and each has the time
of its retirement. The file is read at every use, so that all processes follow a rotation at once.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from cluster import home, panel_faults
from cluster.results import Problem

KEY_FILE = "vault.key"
LOCK_FILE = "vault.lock"
RESTORE = "Put the original key file back from a backup, or enter the secret again."


@dataclass(frozen=True, repr=False)
class Key:
    text: str
    retired_at: datetime | None = None

    @classmethod
    def new(cls) -> "Key":
        return cls(Fernet.generate_key().decode())

    @property
    def line(self) -> str:
        return (
            f"{self.text} {self.retired_at.isoformat()}\n" if self.retired_at else f"{self.text}\n"
        )

    def opens(self, sealed: str) -> bool:
        try:
            Fernet(self.text).decrypt(sealed)
        except (InvalidToken, ValueError):
            return False
        return True


def key_ring() -> list[Key]:
    """Return all keys, the one in use first."""
    if home.has_lost(KEY_FILE):
        raise panel_faults.key_lost(KEY_FILE, "is missing")
    try:
        lines = read_or_make().lstrip("\ufeff").splitlines()
        keys = [_read_key(*line.split()[:2]) for line in lines if line.strip()]
    except ValueError:
        keys = []
    if not keys:
        raise panel_faults.key_lost(KEY_FILE, "is damaged")
    return keys


def read_or_make() -> str:
    return home.secret_file(KEY_FILE, lambda: Key.new().text)


def _read_key(text: str, retired_at: str = "") -> Key:
    Fernet(text)
    return Key(text, datetime.fromisoformat(retired_at).astimezone(UTC) if retired_at else None)


def seal(text: str) -> str:
    return Fernet(key_ring()[0].text).encrypt(text.encode()).decode() if text else ""


def unseal(sealed: str) -> str:
    if not sealed:
        return ""
    try:
        return MultiFernet(Fernet(key.text) for key in key_ring()).decrypt(sealed).decode()
    except (InvalidToken, ValueError):
        summary = f"A stored secret does not open with {home.folder() / KEY_FILE}."
        raise Problem("vault.key", summary, RESTORE) from None


@contextmanager
def changing_keys() -> Iterator[None]:
    """Let one process at a time change the keys. The lock ends when its holder does."""
    with (home.folder() / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(
                "vault.busy", "The key is being rotated already.", "Wait for that to end."
            ) from None
        yield


def store_keys(ring: list[Key]) -> None:
    """Replace the key file in one step, and wait until it is on the disk.

    A secret must never be sealed under a key that could be lost.
    """
    folder = home.folder()
    draft = folder / f"{KEY_FILE}.new"
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.writelines(key.line for key in ring)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / KEY_FILE)
    home.sync()
