"""Writes a model into a Hugging Face cache, with the hub client's own names and locks."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import Any

from . import checked_blobs
from .verified_download import (
    PARTIAL,
    STREAMS,
    Failure,
    Item,
    Progress,
    Source,
    is_whole,
    report,
    save_verified,
)

LOCKS = ".locks"
SIZES = "patchbay-sizes.json"
OWN_REFS = "patchbay-refs"
REPLACED = "patchbay-replaced"  # the owner's files that differed from the commit's
# A file for each commit whose download has not finished, with the names of its files.
ARRIVING = "patchbay-arriving"


def size_of(path: Any) -> int:
    """Return the size of the file that a path leads to, or 0 if there is none."""
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold one of the hub client's lock files, waiting for whoever has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)) as file:
            with suppress(OSError):
                # Root may make it, and the owner's client must still take it.
                os.fchmod(file.fileno(), 0o666)
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                report(note=f"Waiting for another program, which holds {path}.")
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:  # some clients delete the file as they let go
                yield
                return


def partials_of(blob: Path) -> list[Path]:
    """Return a blob's partial downloads, longest first. Newer clients add a random word to them."""
    return sorted(blob.parent.glob(f"{blob.name}*{PARTIAL}"), key=size_of, reverse=True)


def save_model(
    folder: Path, commit: str, ref: str, items: list[Item], source: Source
) -> dict[str, int]:
    """Download a snapshot's files. Links and the ref come last, so no engine finds half a model."""
    progress = Progress()
    with ThreadPoolExecutor(STREAMS) as pool:
        kept = set(
            compress(items, pool.map(lambda item: _keep_owners(folder, commit, item), items))
        )
    progress.add(kept=sum(item.size for item in kept))
    items = [item for item in items if item not in kept]
    checked = checked_blobs.take_record(folder)

    def save_blob(item: Item) -> None:
        blob = folder / "blobs" / item.digest
        with locked(folder.parent / LOCKS / folder.name / f"{item.digest}.lock"):
            partials = partials_of(blob)
            if partials:
                for shorter in partials[1:]:
                    shorter.unlink()
                partials[0].replace(f"{blob}{PARTIAL}")
            if checked.get(item.digest) == checked_blobs.stamp_of(blob):
                progress.add(kept=item.size)
            else:
                save_verified(blob, item, source, progress)
            Path(f"{blob}{PARTIAL}").unlink(missing_ok=True)

    blobs = sorted({item.digest: item for item in items}.values(), key=lambda item: -item.size)
    with ThreadPoolExecutor(STREAMS) as pool:
        list(pool.map(save_blob, blobs))
    _replace(
        folder / SIZES, json.dumps(sizes_in(folder) | {item.digest: item.size for item in items})
    )
    for item in sorted(items, key=lambda item: item.size):
        link = folder / "snapshots" / commit / item.name
        blob = folder / "blobs" / item.digest
        if os.path.realpath(link) != os.path.realpath(blob):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(blob, link.parent))
    if all((folder / "snapshots" / commit / name).exists() for name in arriving(folder, commit)):
        (folder / ARRIVING / commit).unlink(missing_ok=True)
    name_commit(str(folder), commit, ref)
    return {"moved": progress.moved}


def _keep_owners(folder: Path, commit: str, item: Item) -> bool:
    """Say whether the snapshot has the right file outside the blobs, as `scp` leaves it.

    A file that the owner has changed is moved away, since all ranks must load the same.
    """
    path = folder / "snapshots" / commit / item.name
    blob = folder / "blobs" / item.digest
    is_blob = os.path.realpath(path) == os.path.realpath(blob)
    # Nobody edits weights through their link.
    if not path.is_file() or (is_blob and not item.is_in_git):
        return False
    if is_whole(path, item):
        return not is_blob
    if is_blob or not path.is_symlink():
        (folder / REPLACED).mkdir(exist_ok=True)
        backup = Path(tempfile.mkdtemp(prefix=f"{commit[:12]}-", dir=folder / REPLACED), path.name)
        (blob if is_blob else path).replace(backup)
        replaced = f"{item.name} differed from the commit's, and is replaced."
        report(note=f"{replaced} The earlier file is now {backup}.")
    return False


def expect(folder: Path, commit: str, names: list[str]) -> None:
    """Record the files that are to arrive.

    The hub's client links each at once, so half a model may look whole.
    """
    (folder / ARRIVING).mkdir(parents=True, exist_ok=True)
    _replace(folder / ARRIVING / commit, json.dumps(sorted({*arriving(folder, commit), *names})))


def arriving(folder: Path, commit: str) -> list[str]:
    try:
        return list(map(str, json.loads((folder / ARRIVING / commit).read_text())))
    except (OSError, ValueError, TypeError):
        return []


def name_commit(folder: str, commit: str, ref: str) -> None:
    """Record which commit a branch or tag names, without changing a ref of the owner's."""
    owners = Path(folder, "refs", ref)
    is_named = owners.is_file() and owners.read_text(errors="replace").strip() == commit
    if ref != commit and not is_named:
        write_ref(Path(folder, OWN_REFS if owners.exists() else "refs"), ref, commit)


def write_ref(refs: Path, name: str, commit: str) -> None:
    if {"", ".", ".."} & set(name.split("/")):
        raise Failure("refused", f"“{name[:100]}” is not the name of a branch or tag")
    (refs / name).parent.mkdir(parents=True, exist_ok=True)
    _replace(refs / name, commit)


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(text)
    draft.replace(path)


def sizes_in(folder: Path) -> dict[str, int]:
    """Return the size that each blob had when it was verified."""
    try:
        return dict(json.loads((folder / SIZES).read_text()))
    except (OSError, ValueError, TypeError):
        return {}
