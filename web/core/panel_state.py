"""Locks the data folder, and records the address of the panel that is running on it.

Client commands read that record, so this imports nothing heavy.
"""

import fcntl
import json
import os
import stat
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from cluster import disk, home
from cluster.results import Problem

LOCK_FILE = "panel.lock"
WORKERS_LOCK_FILE = "workers.lock"
STATE_FILE = "panel.json"
MANAGE = Path(__file__).resolve().parents[2] / "manage.py"
LOCK_WAIT_SECONDS = 2  # a killed panel's children hold the lock for a moment longer


def make_home_private() -> None:
    os.umask(0o077)
    folder = home.folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        status = folder.stat()
        is_shared = status.st_mode & stat.S_ISVTX  # as /tmp is
        if status.st_uid == os.getuid() and not is_shared:
            folder.chmod(0o700)
        if not is_running():
            disk.free_spare_if_full()
        (folder / LOCK_FILE).touch()
    except OSError as error:
        if disk.explains(error):
            raise
        summary = f"Cannot use {folder} as the data folder: {error.strerror}."
        fix = "Set PATCHBAY_HOME to a folder that you may write to."
        raise Problem("up.home", summary, fix) from None


def lock() -> int:
    """Lock the data folder until every process that has the returned descriptor has ended."""
    descriptor = os.open(home.folder() / LOCK_FILE, os.O_RDWR)
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while not _try_lock(descriptor, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            other = read()
            where = f" at {other['url']} (process {other['pid']})" if other else ""
            summary = f"A panel is already running from {home.folder()}{where}."
            fix = "Use that one, stop it, or set PATCHBAY_HOME to another folder."
            raise Problem("up.running", summary, fix)
        time.sleep(0.05)
    return descriptor


def join_workers() -> None:
    """Keep the database from being upgraded or restored until this process ends."""
    fcntl.flock(_open_workers_lock(), fcntl.LOCK_SH)


def keep_workers_out() -> int:
    descriptor = _open_workers_lock()
    if not _try_lock(descriptor, fcntl.LOCK_EX):
        summary = (
            f"A worker or scheduler is running from {home.folder()},"
            " and its database is about to change."
        )
        raise Problem("up.running", summary, "Stop every one of them first.")
    return descriptor


def _open_workers_lock() -> int:
    return os.open(home.folder() / WORKERS_LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)


def is_running() -> bool:
    try:
        with (home.folder() / LOCK_FILE).open() as file:
            return not _try_lock(file.fileno(), fcntl.LOCK_SH)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def read() -> dict[str, Any]:
    """Return the record of the running panel, or of the last one."""
    try:
        return dict(json.loads((home.folder() / STATE_FILE).read_text()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def is_local(link: str) -> bool:
    """Return whether the link leads to whichever computer opens it, so is no use to others."""
    return link.startswith("http") and urlsplit(link).hostname in ("localhost", "127.0.0.1", "::1")


def write(**values: Any) -> None:
    """Replace the record in one step, or on a full disk, overwrite it in place."""
    draft = home.folder() / f"{STATE_FILE}.new"
    try:
        home.overwrite(draft.name, json.dumps(values))
    except OSError as error:
        if not disk.explains(error):
            raise
        home.overwrite(STATE_FILE, json.dumps(values))
    else:
        draft.replace(home.folder() / STATE_FILE)
