"""Encrypts what the database must not hold in the clear, under keys kept in the data folder.

The key file has one key a line. The first seals; the others, each with the time of its retirement, only open.
It is read at every use, so that all processes follow a rotation at once.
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
    """The one in use comes first."""
    if home.has_lost(KEY_FILE):
        raise panel_faults.key_lost(KEY_FILE, "is missing")
    try:
        lines = read_or_make().lstrip("\ufeff").splitlines()
        found = [_read_key(*line.split()[:2]) for line in lines if line.strip()]
    except ValueError:
        found = []
    if not found:
        raise panel_faults.key_lost(KEY_FILE, "is damaged")
    return found


def read_or_make() -> str:
    return home.secret_file(KEY_FILE, lambda: Key.new().text)


def _read_key(text: str, retired_at: str = "") -> Key:
    Fernet(text)
    return Key(text, datetime.fromisoformat(retired_at).astimezone(UTC) if retired_at else None)


def seal(text: str) -> str:
    return Fernet(key_ring()[0].text).encrypt(text.encode()).decode() if text else ""


def unseal(sealed: str) -> str:
    try:
        return (
            MultiFernet([Fernet(key.text) for key in key_ring()]).decrypt(sealed).decode()
            if sealed
            else ""
        )
    except (InvalidToken, ValueError):
        raise Problem(
            "vault.key", f"A stored secret does not open with {home.folder() / KEY_FILE}.", RESTORE
        ) from None


@contextmanager
def changing_keys() -> Iterator[None]:
    """One process at a time. The lock goes with its holder, however that ends."""
    with (home.folder() / LOCK_FILE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(
                "vault.busy", "The key is being rotated already.", "Wait for that to end."
            ) from None
        yield


def store_keys(ring: list[Key]) -> None:
    """All or nothing, and on the disk before it returns: a secret must never be sealed under a key that is lost."""
    folder = home.folder()
    draft = folder / f"{KEY_FILE}.new"
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.writelines(key.line for key in ring)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / KEY_FILE)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
