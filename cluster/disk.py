"""Measures the free space on the data folder's disk, and says when it is low or full."""

import errno
import math
import os
from dataclasses import dataclass

from cluster import home
from cluster.results import Problem

WARN_SETTING = "PATCHBAY_DISK_WARN_GB"
WARN_BYTES = 5 * 10**9
MOST_WARN_BYTES = 50 * 10**9
RESERVE_BYTES = 8 * 2**20
SPARE_FILE = "spare"
SPARE_BYTES = 2**20
FEWEST_INODES = 16


@dataclass(frozen=True)
class Room:
    """A disk's free and total bytes. The limits shrink on a very small disk."""

    free: int
    total: int

    @property
    def reserve(self) -> int:
        return min(RESERVE_BYTES, self.total // 64)

    @property
    def is_full(self) -> bool:
        """Say whether there is too little room to set the reserve aside."""
        return self.free < 3 * self.reserve

    @property
    def is_low(self) -> bool:
        """Say whether to warn.

        A large disk holds large downloads, which take 5 GB in under a minute.
        """
        chosen = warning_level()
        usual = max(min(WARN_BYTES, self.total // 8), min(MOST_WARN_BYTES, self.total // 50))
        return self.free < (usual if chosen is None else chosen)


def room() -> Room:
    """Measure the disk. One that can hold no more files has no room."""
    folder = home.folder()
    stats = os.statvfs(next(path for path in (folder, *folder.parents) if path.exists()))
    out_of_inodes = stats.f_files > 0 and stats.f_favail < FEWEST_INODES
    free_blocks = 0 if out_of_inodes else stats.f_bavail
    return Room(free_blocks * stats.f_frsize, stats.f_blocks * stats.f_frsize)


def explains(error: BaseException) -> bool:
    """Say whether a file could not be written because this disk is full."""
    return isinstance(error, OSError) and error.errno == errno.ENOSPC and room().is_full


def warning_level() -> float | None:
    """Return the free bytes below which the owner wants a warning, if they have chosen a level."""
    text = os.environ.get(WARN_SETTING, "").strip()
    if not text:
        return None
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not 0 <= gigabytes < math.inf:
        summary = f"{WARN_SETTING} is “{text[:40]}”, which is not a number of gigabytes."
        raise Problem("panel.disk", summary, "Give a number such as 50, or 0 for no early warning.")
    return gigabytes * 10**9


def keep_spare() -> None:
    """Hold a little room in a file, so that the panel can start on a full disk."""
    path = home.folder() / SPARE_FILE
    size = min(SPARE_BYTES, room().reserve)
    if not path.exists() or path.stat().st_size < size:
        path.write_bytes(os.urandom(size))  # a file system that compresses would give zeros no room


def free_spare_if_full() -> None:
    if room().is_full:
        (home.folder() / SPARE_FILE).unlink(missing_ok=True)
