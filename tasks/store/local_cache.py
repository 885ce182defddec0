"""What lies on this node's disk: the models in its cache."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from .layout import LOCKS, arriving, locked, size_of, sizes_in, write_ref
from .verified_download import PARTIAL

MAX_HEADER, MAX_CONFIG = 100_000_000, 1 << 20


def room(path: Path) -> dict[str, int]:
    nearest = next(one for one in (path, *path.parents) if os.path.exists(one))
    return {"free": shutil.disk_usage(nearest).free, "device": nearest.stat().st_dev}


def _stated_size(path: Path) -> int:
    """A safetensors file says how long it is. -1 if it does not even do that."""
    with suppress(ValueError, LookupError, TypeError, AttributeError), path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length < MAX_HEADER:
            tensors = (
                one for name, one in json.loads(file.read(length)).items() if name != "__metadata__"
            )
            return 8 + length + int(max((one["data_offsets"][1] for one in tensors), default=0))
    return -1


def measure(cache: str, folders: list[str], copies: str = "") -> dict[str, Any]:
    """Returns each snapshot file's size, the size it should have, and what an index or a config says.

    `copies` is a folder where the engine writes its own copies of weights.
    """
    files: dict[str, dict[str, Any]] = {}
    blobs: dict[str, int] = {}
    due: dict[str, list[str]] = {}  # by snapshot
    for folder in map(Path, folders):
        sizes = {
            os.path.realpath(folder / "blobs" / name): size
            for name, size in sizes_in(folder).items()
        }
        for blob in folder.glob("blobs/*"):
            digest = blob.name.partition(".")[0]
            blobs[digest] = max(blobs.get(digest, 0), size_of(blob))
        due |= {
            f"{path}/": names
            for path in folder.glob("snapshots/*")
            if (names := arriving(folder, path.name))
        }
        for path in folder.glob("snapshots/*/**/*"):
            with suppress(OSError):
                if path.is_file():
                    files[str(path)] = _about(path, sizes.get(os.path.realpath(path)))
    found = {
        "files": files,
        "blobs": blobs,
        "locked": _is_locked(Path(cache), folders),
        **room(Path(cache)),
    }
    found["arriving"] = due
    if copies:
        place = Path(copies).expanduser()
        found["copies"] = {"largest": max(map(size_of, place.glob("*")), default=0), **room(place)}
    return found


def _about(path: Path, due: Any) -> dict[str, Any]:
    found = {"size": path.stat().st_size, "due": due}
    if path.suffix == ".safetensors" and due is None:
        found["due"] = _stated_size(path)
    elif path.name == "config.json":
        found["text"] = path.read_text(errors="replace")[:MAX_CONFIG]
    elif path.name.endswith((".safetensors.index.json", ".bin.index.json")):
        try:
            found["shards"] = sorted(
                map(str, set(json.loads(path.read_bytes())["weight_map"].values()))
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            found["due"] = -1
    return found


def _is_locked(cache: Path, folders: list[str]) -> bool:
    """Returns whether a download would meet something that it may not write. Finished blobs are never written."""
    places = [cache, cache / "hub", cache / "hub" / LOCKS]
    for folder in map(Path, folders):
        places += [
            folder,
            *folder.glob("*"),
            *folder.glob("snapshots/*"),
            *folder.glob(f"blobs/*{PARTIAL}"),
        ]
        locks = cache / "hub" / LOCKS / folder.name
        places += [locks, *locks.glob("*")]
    return any(os.path.exists(one) and not os.access(one, os.W_OK) for one in places)


def inventory(cache: str) -> dict[str, Any]:
    """Returns each model with the size of its files, wherever their links lead."""
    models = []
    for folder in sorted(Path(cache).glob("hub/models--*")):
        files = {os.path.realpath(path) for path in folder.rglob("*") if os.path.isfile(path)}
        size, partial = sum(map(size_of, files)), any(path.endswith(PARTIAL) for path in files)
        revisions = sorted(path.name for path in folder.glob("snapshots/*"))
        models.append(
            {"folder": folder.name, "bytes": size, "partial": partial, "revisions": revisions}
        )
    return {"models": models, "free": room(Path(cache))["free"]}


def delete(folder: str, views: str) -> bool:
    """Deletes a model, with its files in the shared store that nothing else uses. Returns whether it was here."""
    top = Path(folder)
    if not os.path.lexists(top):
        return False
    store = Path(os.path.realpath(top.parent / "blobs"))
    # Each link goes after its file, so that a deletion which is cut short can be repeated.
    for link in [] if top.is_symlink() else sorted(top.glob("blobs/*")):
        shared = Path(os.path.realpath(link))
        if shared.parent.parent == store and shared.parent.is_dir():
            with locked(shared.with_name(f"{shared.name}.lock")):
                if not _is_used_beside(top, shared):
                    shared.unlink(missing_ok=True)
                    shared.with_name(f"{shared.name}.refs").unlink(missing_ok=True)
                link.unlink()
    top.unlink() if top.is_symlink() else shutil.rmtree(top)
    for shown in Path(views).glob(f"*/hub/{top.name}"):
        shutil.rmtree(shown.parent.parent, ignore_errors=True)
    return True


def _is_used_beside(top: Path, shared: Path) -> bool:
    """Returns whether another repository links to a shared file. The store's own list of links is only a hint."""
    others = [one / "blobs" for one in top.parent.glob("*--*") if one != top and one.is_dir()]
    for blobs in others:
        with (
            suppress(FileNotFoundError),
            os.scandir(blobs) as entries,
        ):  # one that cannot be read ends the deletion
            if any(
                entry.is_symlink() and Path(os.readlink(entry)).name == shared.name
                for entry in entries
            ):
                return True
    return False


def write_view(cache: str, folder: str, refs: dict[str, dict[str, str]]) -> None:
    """Makes a folder shaped like a cache, in which these refs lead to the owner's snapshots."""
    for repository, commits in refs.items():
        owners, shown = Path(cache, "hub", repository), Path(folder, "hub", repository)
        (owners / "refs").mkdir(
            exist_ok=True
        )  # Docker mounts over it, and cannot make it in a read-only mount
        for name, commit in commits.items():
            write_ref(shown / "refs", name, commit)
        with suppress(FileExistsError):
            (shown / "snapshots").symlink_to(owners / "snapshots")
