"""Hashes blobs while the hub's client downloads others, and hands that over to the next step."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .verified_download import Item, is_whole

RECORD = "patchbay-checked.json"
PAUSE_SECONDS = 0.2

Stamps = dict[str, list[int]]  # by digest


def stamp_of(blob: Path) -> list[int]:
    """Return what changes with every write to the file, or nothing if there is no file."""
    try:
        status = blob.stat()
    except OSError:
        return []
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@contextmanager
def checking(folder: Path, items: list[Item]) -> Iterator[None]:
    """Hash each blob that appears during the block, and then record those that were right."""
    right: Stamps = {}
    ended = threading.Event()

    def check() -> None:
        waiting = {folder / "blobs" / item.digest: item for item in items}
        while waiting and not ended.wait(PAUSE_SECONDS):
            for blob in [blob for blob in waiting if stamp_of(blob)]:
                item, stamp = waiting.pop(blob), stamp_of(blob)
                with suppress(OSError):
                    if is_whole(blob, item):
                        right[item.digest] = stamp

    threading.Thread(target=check, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
    if right:
        with suppress(OSError):  # without the record, they are hashed again
            (folder / RECORD).write_text(json.dumps(right.copy()))


def take_record(folder: Path) -> Stamps:
    """Return the stamp that each right blob had when it was hashed. A record serves only once."""
    try:
        text = (folder / RECORD).read_text()
        (folder / RECORD).unlink()
        return dict(json.loads(text))
    except (OSError, ValueError, TypeError):
        return {}
