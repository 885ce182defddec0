"""Downloads one file, resuming if it can, and gives it its name only once its hash is right."""

import fcntl
import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

PIECE = 1 << 18
STREAMS = 4
PARTIAL = ".incomplete"  # as Hugging Face's own tools name it


class Failure(Exception):
    def __init__(self, kind: str, text: str) -> None:
        super().__init__(text)
        self.kind = kind


class Item(NamedTuple):
    name: str
    size: int
    digest: str  # SHA-256, or Git's SHA-1 of a blob

    @property
    def is_in_git(self) -> bool:
        """Say whether it is a small file that the hub keeps in Git itself, such as config.json."""
        return len(self.digest) == 40


Source = Callable[[Item, int], Iterable[bytes]]  # an item's bytes from an offset on


class Progress:
    def __init__(self) -> None:
        self.moved = self.kept = 0
        self.reported_at = time.monotonic()
        self.lock = threading.Lock()

    def add(self, moved: int = 0, kept: int = 0) -> None:
        with self.lock:
            self.moved += moved
            self.kept += kept
            if time.monotonic() - self.reported_at > 1:
                self.reported_at = time.monotonic()
                report(moved=self.moved, kept=self.kept)


def report(**message: object) -> None:
    """Send the panel one line. It is one write, so that threads do not mix their lines."""
    print(f"{json.dumps(message)}\n", end="", flush=True)


def hasher(item: Item) -> Any:
    return hashlib.sha1(b"blob %d\0" % item.size) if item.is_in_git else hashlib.sha256()


def digest_of(path: Path, state: Any) -> str:
    with path.open("rb") as file:
        while piece := file.read(PIECE):
            state.update(piece)
    return str(state.hexdigest())


def is_whole(path: Path, item: Item) -> bool:
    return (
        path.is_file()
        and path.stat().st_size == item.size
        and digest_of(path, hasher(item)) == item.digest
    )


def save_verified(path: Path, item: Item, source: Source, progress: Progress) -> None:
    """Download one file.

    What an earlier attempt left is kept, unless the hash then proves wrong.
    """
    if is_whole(path, item):
        progress.add(kept=item.size)
        return
    path.unlink(missing_ok=True)  # a wrong file must not stay under a right name
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + PARTIAL)
    with partial.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure("busy", f"another process is writing {partial}") from None
        can_resume = 0 < file.tell() <= item.size
        for offset in (file.tell(), 0) if can_resume else (0,):
            file.truncate(offset)
            state = hasher(item)
            digest_of(partial, state)
            progress.add(kept=offset)
            for piece in source(item, offset) if offset < item.size else ():
                state.update(piece)
                file.write(piece)
                progress.add(moved=len(piece))
            file.flush()
            size = partial.stat().st_size
            if size < item.size:
                raise Failure("broken", f"{item.name} broke off after {size} of {item.size} bytes")
            if state.hexdigest() == item.digest:
                partial.replace(path)
                return
            progress.add(kept=-size)
    partial.unlink()
    raise Failure("corrupt", f"{item.name} does not match its hash")
