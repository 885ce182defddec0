"""The panel's SSH key, and its earlier ones for as long as a node may accept no other.

Each is a file in the data folder. They are read at every login, so that all processes follow a rotation at once.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cluster import home, panel_faults

KEY_FILE = "id_ed25519"
RETIRED = f"{KEY_FILE}.retired-"


@dataclass(frozen=True)
class Key:
    private: str = field(repr=False)

    @cached_property
    def public(self) -> str:
        """Written "TYPE BASE64"."""
        try:
            key = serialization.load_ssh_private_key(self.private.encode(), None).public_key()
        except (ValueError, TypeError):
            raise panel_faults.key_lost(f"{KEY_FILE}*", "holds no readable key") from None
        return key.public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        ).decode()


def _generate() -> str:
    form = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return Ed25519PrivateKey.generate().private_bytes(*form).decode()


def current() -> Key:
    if home.has_lost(KEY_FILE):
        raise panel_faults.key_lost(KEY_FILE, "is missing")
    return read_or_make()


def read_or_make() -> Key:
    return Key(home.secret_file(KEY_FILE, _generate))


def start_afresh() -> None:
    """Delete the key and the retired ones, and make another."""
    for path in home.folder().glob(f"{KEY_FILE}*"):
        path.unlink()
    read_or_make()


def _retired_files() -> dict[Path, Key]:
    found = {}
    for path in sorted(home.folder().glob(f"{RETIRED}*")):
        with suppress(FileNotFoundError):  # it was dropped just now
            found[path] = Key(path.read_text(errors="replace"))
    return found


def ring() -> list[Key]:
    """Return the current key, and then the retired ones."""
    return list(dict.fromkeys([current(), *_retired_files().values()]))


def replace() -> Key:
    """Make a new key the current one. The old one is on the disk under its other name before that."""
    folder, draft = home.folder(), "next-ssh-key"
    home.secret_file(f"{RETIRED}{os.urandom(4).hex()}", lambda: current().private)
    (folder / draft).unlink(missing_ok=True)
    home.secret_file(draft, _generate)
    _sync(folder)
    (folder / draft).replace(folder / KEY_FILE)
    _sync(folder)
    return current()


def drop_retired(needed: Collection[str]) -> None:
    """Delete each retired key whose public half is not among those needed."""
    for path, key in _retired_files().items():
        if key.public not in needed:
            path.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
