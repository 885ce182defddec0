"""Encrypts a stream under a passphrase: scrypt, then AES-GCM over numbered pieces."""

import io
import os
import unicodedata
from collections.abc import Callable
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from cluster.results import Problem

MAGIC = b"Patchbay sealed backup 1\n"
SALT_BYTES = 16
PIECE_BYTES = 1 << 20
TAG_BYTES = 16


def key_for(passphrase: str, salt: bytes) -> AESGCM:
    typed = unicodedata.normalize(
        "NFC", passphrase
    ).encode()  # keyboards differ in how they spell an accent
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))


class Sealer(io.RawIOBase):
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        salt = os.urandom(SALT_BYTES)
        self._file, self._key, self._count, self._waiting = (
            file,
            key_for(passphrase, salt),
            0,
            bytearray(),
        )
        file.write(MAGIC + salt)

    def write(self, data: Any) -> int:
        self._waiting += data
        while len(self._waiting) >= PIECE_BYTES:
            self.write_piece()
        return len(data)

    def write_piece(self) -> None:
        self._file.write(
            self._key.encrypt(self._count.to_bytes(12), bytes(self._waiting[:PIECE_BYTES]), MAGIC)
        )
        del self._waiting[:PIECE_BYTES]
        self._count += 1


class Opener(io.RawIOBase):
    """It does not notice a missing end; the compressed stream inside does."""

    def __init__(self, file: IO[bytes], passphrase: Callable[[], str]) -> None:
        self._file, self._count, self._piece = file, 0, io.BytesIO()
        self._key = key_for(passphrase(), file.read(SALT_BYTES))

    def readinto(self, buffer: Any) -> int:
        count = self._piece.readinto(buffer)
        if not count and (sealed := self._file.read(PIECE_BYTES + TAG_BYTES)):
            try:
                self._piece = io.BytesIO(self._key.decrypt(self._count.to_bytes(12), sealed, MAGIC))
            except InvalidTag:
                if self._count:
                    raise EOFError from None
                summary = "The passphrase is wrong, or the backup is damaged."
                raise Problem(
                    "backup.passphrase", summary, "Give the passphrase that it was made with."
                ) from None
            self._count += 1
            count = self._piece.readinto(buffer)
        return count
