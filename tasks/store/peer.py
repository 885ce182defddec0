"""Copies files from another node. The receiver pulls, so the sender ends with the connection."""

import hashlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .layout import save_model
from .verified_download import PIECE, STREAMS, Failure, Item, Progress, save_verified

READY = b"patchbay-sends\n"
SENDER = f"""
import hashlib, json, os, sys
os.write(1, {READY!r})
for line in sys.stdin.buffer:
    path, offset, size, hashed = json.loads(line)
    state = hashlib.sha256()
    with open(path, "rb", 0) as file:
        file.seek(offset)
        while offset < size:
            piece = file.read(min({PIECE}, size - offset)) or sys.exit(path + " is too short")
            offset += len(piece)
            (state.update if hashed else sys.stdout.buffer.write)(piece)
    sys.stdout.buffer.write(state.hexdigest().encode() if hashed else b"")
    sys.stdout.flush()
"""


class Peer(threading.local):
    """Reads files on another node, over one connection for each thread.

    `argv` starts a Python there that runs the first line it is given.
    """

    def __init__(self, argv: list[str], folder: str) -> None:
        self.argv, self.folder = argv, folder
        self.process: Any = None

    def _connect(self) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        self.process = subprocess.Popen(
            self.argv, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors
        )
        self.process.stdin.write(f"{SENDER!r}\n".encode())
        # A login shell may talk first.
        while not (line := self.process.stdout.readline()).endswith(READY):
            if not line:
                raise self._broken()

    def _broken(self) -> Failure:
        self.process.wait()
        self.process = None
        self.errors.seek(0)
        reason = self.errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Failure("broken", reason or "the connection dropped")

    def read(self, item: Item, offset: int, hashed: bool = False) -> Iterator[bytes]:
        if not self.process:
            self._connect()
        request = [f"{self.folder}/{item.name}", offset, item.size, hashed]
        self.process.stdin.write(f"{json.dumps(request)}\n".encode())
        left = 2 * hashlib.sha256().digest_size if hashed else item.size - offset
        try:
            while left:
                piece = self.process.stdout.read(min(PIECE, left))
                if not piece:
                    raise self._broken()
                left -= len(piece)
                yield piece
        finally:
            if left and self.process:  # the rest would be taken for the next file
                self.process.kill()
                self.process = None

    def with_digest(self, item: Item) -> Item:
        """Return the item with its hash, which the other node works out if it is not known."""
        digest = item.digest or b"".join(self.read(item, 0, hashed=True)).decode()
        return item._replace(digest=digest)


def copy_model(
    argv: list[str], source: str, folder: str, commit: str, ref: str, files: list[Item]
) -> dict[str, int]:
    peer = Peer(argv, f"{source}/snapshots/{commit}")
    with ThreadPoolExecutor(STREAMS) as pool:
        items = list(pool.map(peer.with_digest, files))
    return save_model(Path(folder), commit, ref, items, peer.read)


def copy_file(argv: list[str], source: str, folder: str, files: list[Item]) -> dict[str, int]:
    [item] = files
    progress = Progress()
    save_verified(Path(folder, item.name), item, Peer(argv, source).read, progress)
    return {"moved": progress.moved}
