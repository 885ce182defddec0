"""The backup's file: gzip over lines of JSON, the first of which says what it is."""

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
    sealer = cipher.Sealer(file, passphrase) if passphrase else None
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=sealer or file) as packed:
        for line in lines:
            packed.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
    if sealer:
        sealer.write_piece()


def is_backup(file: IO[bytes]) -> bool:
    file.seek(0)
    if file.read(len(cipher.MAGIC)) == cipher.MAGIC:
        return True
    try:
        return bool(next(read(file, str)))
    except Problem:
        return False


def read(file: IO[bytes], passphrase: Callable[[], str]) -> Iterator[Line]:
    """From its start. Damage may show only at the last line."""
    stranger = Problem(
        "backup.file",
        "That file is not a Patchbay backup.",
        "Give one that `patchbay backup` made.",
    )
    file.seek(0)
    start = file.read(len(cipher.MAGIC))
    if start != cipher.MAGIC:
        file.seek(0)
        if not start.startswith(GZIP_MAGIC):
            raise stranger
    try:
        with gzip.GzipFile(
            fileobj=cipher.Opener(file, passphrase) if start == cipher.MAGIC else file
        ) as packed:
            first = packed.readline(MAX_LINE_BYTES)
            if not first.startswith(f'{{"{MARK}":'.encode()):
                raise stranger
            header = json.loads(first)
            if header[MARK] != FORMAT:
                raise too_new()
            yield header
            while line := packed.readline(MAX_LINE_BYTES):
                yield json.loads(line)
    except (EOFError, gzip.BadGzipFile, zlib.error, ValueError):
        raise damaged() from None


def damaged() -> Problem:
    return Problem(
        "backup.damaged", "The backup is cut short or damaged.", "Copy it again, or use another."
    )


def too_new() -> Problem:
    return Problem(
        "backup.version", "A newer Patchbay made this backup.", "Upgrade Patchbay, then restore it."
    )
