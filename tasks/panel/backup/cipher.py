"""Encrypts a stream under a passphrase: scrypt, then AES-GCM over numbered pieces."""

import io
import os
import unicodedata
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
    # Keyboards differ in how they spell an accent.
    typed = unicodedata.normalize("NFC", passphrase).encode()
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))


class Encryptor(io.RawIOBase):
    """Encrypts what is written to it. Call `write_piece` at the end, for the last piece."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        salt = os.urandom(SALT_BYTES)
        self._file = file
        self._key = key_for(passphrase, salt)
        self._count = 0
        self._waiting = bytearray()
        file.write(MAGIC + salt)

    def write(self, data: Any) -> int:
        self._waiting += data
        while len(self._waiting) >= PIECE_BYTES:
            self.write_piece()
        return len(data)

    def write_piece(self) -> None:
        piece = bytes(self._waiting[:PIECE_BYTES])
        self._file.write(self._key.encrypt(self._count.to_bytes(12), piece, MAGIC))
        del self._waiting[:PIECE_BYTES]
        self._count += 1


class Decryptor(io.RawIOBase):
    """Decrypts a file as it is read. It does not notice a missing end; the gzip inside does."""

    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        self._file = file
        self._key = key_for(passphrase, file.read(SALT_BYTES))
        self._count = 0
        self._piece = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        return self._piece.readinto(buffer) or self._next_piece().readinto(buffer)

    def _next_piece(self) -> io.BytesIO:
        encrypted = self._file.read(PIECE_BYTES + TAG_BYTES)
        if not encrypted:
            return self._piece
        try:
            self._piece = io.BytesIO(self._key.decrypt(self._count.to_bytes(12), encrypted, MAGIC))
        except InvalidTag:
            if self._count:
                raise EOFError from None
            summary = "The passphrase is wrong, or the backup is damaged."
            fix = "Give the passphrase that it was made with."
            raise Problem("backup.passphrase", summary, fix) from None
        self._count += 1
        return self._piece
