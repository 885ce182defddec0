"""Keeps the panel's SSH key, and its earlier ones for as long as a node may need them.

Each is a file in the data folder. They are read at every login, so that all processes follow a
rotation at once.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
)

from cluster import home, panel_faults

KEY_FILE = "id_ed25519"
RETIRED = f"{KEY_FILE}.retired-"


@dataclass(frozen=True)
class Key:
    private: str = field(repr=False)

    @cached_property
    def public(self) -> str:
        """Return the public half, written "TYPE BASE64"."""
        try:
            key = load_ssh_private_key(self.private.encode(), None).public_key()
        except (ValueError, TypeError):
            raise panel_faults.key_lost(f"{KEY_FILE}*", "holds no readable key") from None
        return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def generate() -> str:
    """Return the text of a new private key's file."""
    key = Ed25519PrivateKey.generate()
    return key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()


def current() -> Key:
    if home.has_lost(KEY_FILE):
        raise panel_faults.key_lost(KEY_FILE, "is missing")
    return read_or_make()


def read_or_make() -> Key:
    return Key(home.secret_file(KEY_FILE, generate))


def reset() -> None:
    """Delete the key and the retired ones, and make another."""
    for path in home.folder().glob(f"{KEY_FILE}*"):
        path.unlink()
    read_or_make()


def _retired_files() -> dict[Path, Key]:
    keys = {}
    for path in sorted(home.folder().glob(f"{RETIRED}*")):
        with suppress(FileNotFoundError):  # it was dropped just now
            keys[path] = Key(path.read_text(errors="replace"))
    return keys


def ring() -> list[Key]:
    """Return the current key, and then the retired ones."""
    return list(dict.fromkeys([current(), *_retired_files().values()]))


def replace() -> Key:
    """Make a new key the current one, after saving the old one as retired."""
    folder = home.folder()
    draft = "next-ssh-key"
    home.secret_file(f"{RETIRED}{os.urandom(4).hex()}", lambda: current().private)
    (folder / draft).unlink(missing_ok=True)
    home.secret_file(draft, generate)
    home.sync()
    (folder / draft).replace(folder / KEY_FILE)
    home.sync()
    return current()


def drop_retired(needed: Collection[str]) -> None:
    """Delete each retired key whose public half is not among those needed."""
    for path, key in _retired_files().items():
        if key.public not in needed:
            path.unlink(missing_ok=True)
