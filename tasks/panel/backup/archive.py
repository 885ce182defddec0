"""Writes and reads a backup file: gzipped lines of JSON, of which the first is a header."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from cluster.results import Problem
from tasks.panel.backup import cipher

Line = dict[str, Any]

FORMAT = 1
MARK = "patchbay_backup"
GZIP_MAGIC = b"\x1f\x8b"
MAX_LINE_BYTES = 256 << 20


def write(file: IO[bytes], lines: Iterable[Line], passphrase: str) -> None:
    encryptor = cipher.Encryptor(file, passphrase) if passphrase else None
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=encryptor or file) as packed:
        for line in lines:
            packed.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
    if encryptor:
        encryptor.write_piece()


def is_backup(file: IO[bytes]) -> bool:
    file.seek(0)
    if file.read(len(cipher.MAGIC)) == cipher.MAGIC:
        return True
    try:
        return bool(next(read(file, str)))
    except Problem:
        return False


def read(file: IO[bytes], passphrase: Callable[[], str]) -> Iterator[Line]:
    """Yield the backup's lines from its start. Damage may show only at the last line."""
    fix = "Give one that `patchbay backup` made."
    not_a_backup = Problem("backup.file", "That file is not a Patchbay backup.", fix)
    file.seek(0)
    start = file.read(len(cipher.MAGIC))
    is_encrypted = start == cipher.MAGIC
    if not is_encrypted:
        file.seek(0)
        if not start.startswith(GZIP_MAGIC):
            raise not_a_backup
    source = cipher.Decryptor(file, passphrase()) if is_encrypted else file
    try:
        with gzip.GzipFile(fileobj=source) as packed:
            first = packed.readline(MAX_LINE_BYTES)
            if not first.startswith(f'{{"{MARK}":'.encode()):
                raise not_a_backup
            header = json.loads(first)
            if header[MARK] != FORMAT:
                raise too_new()
            yield header
            while line := packed.readline(MAX_LINE_BYTES):
                yield json.loads(line)
    except (EOFError, gzip.BadGzipFile, zlib.error, ValueError):
        raise damaged() from None


def damaged() -> Problem:
    fix = "Copy it again, or use another."
    return Problem("backup.damaged", "The backup is cut short or damaged.", fix)


def too_new() -> Problem:
    fix = "Upgrade Patchbay, then restore it."
    return Problem("backup.version", "A newer Patchbay made this backup.", fix)
