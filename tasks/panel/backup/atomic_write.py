"""Writes a file that appears whole or not at all, and that only its owner can read."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a draft, which takes the place of `path` if the block ends well.

    The draft has no name, so a kill leaves nothing. Where the system has no such files (macOS,
    NFS), it is NAME.partial, in plain sight, and the next draft replaces it.
    """
    partial = path.with_name(f"{path.name}.partial")
    with ExitStack() as cleanup:
        folder = os.open(path.parent, os.O_RDONLY)
        cleanup.callback(os.close, folder)
        _remove_old_drafts(path.parent)
        partial.unlink(missing_ok=True)
        cleanup.callback(partial.unlink, missing_ok=True)
        nameless = _open_nameless(path.parent)
        descriptor = nameless
        if descriptor is None:
            descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        file = cleanup.enter_context(open(descriptor, "w+b"))
        yield file
        file.flush()
        os.fsync(descriptor)
        if nameless is not None:
            os.link(f"/proc/self/fd/{nameless}", partial.name, dst_dir_fd=folder)
        partial.replace(path)


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").exists():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    return None


def _remove_old_drafts(folder: Path) -> None:
    """Remove the hidden drafts that an earlier version left when killed. They hold every key."""
    for draft in folder.glob(".patchbay-*/draft"):
        shutil.rmtree(draft.parent, ignore_errors=True)
