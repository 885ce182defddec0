"""Measures, lists and deletes the models in this node's Hugging Face cache."""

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
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    return {"free": shutil.disk_usage(nearest).free, "device": nearest.stat().st_dev}


def _stated_size(path: Path) -> int:
    """Return the size that a safetensors file's header states, or -1 if it states none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError), path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length < MAX_HEADER:
            header = json.loads(file.read(length))
            ends = (
                entry["data_offsets"][1] for key, entry in header.items() if key != "__metadata__"
            )
            return 8 + length + int(max(ends, default=0))
    return -1


def measure(cache: str, folders: list[str], copies: str = "") -> dict[str, Any]:
    """Return each snapshot file's size, the size it should have, and what an index or config says.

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
    facts = {
        "files": files,
        "blobs": blobs,
        "arriving": due,
        "locked": _is_locked(Path(cache), folders),
        **room(Path(cache)),
    }
    if copies:
        place = Path(copies).expanduser()
        facts["copies"] = {"largest": max(map(size_of, place.glob("*")), default=0), **room(place)}
    return facts


def _about(path: Path, due: Any) -> dict[str, Any]:
    facts = {"size": path.stat().st_size, "due": due}
    if path.suffix == ".safetensors" and due is None:
        facts["due"] = _stated_size(path)
    elif path.name == "config.json":
        facts["text"] = path.read_text(errors="replace")[:MAX_CONFIG]
    elif path.name.endswith((".safetensors.index.json", ".bin.index.json")):
        try:
            shards = set(json.loads(path.read_bytes())["weight_map"].values())
            facts["shards"] = sorted(map(str, shards))
        except (ValueError, LookupError, TypeError, AttributeError):
            facts["due"] = -1
    return facts


def _is_locked(cache: Path, folders: list[str]) -> bool:
    """Say whether a download would meet a path that it may not write.

    Finished blobs do not count, since they are never written.
    """
    places = [cache, cache / "hub", cache / "hub" / LOCKS]
    for folder in map(Path, folders):
        locks = cache / "hub" / LOCKS / folder.name
        places += [folder, *folder.glob("*"), *folder.glob("snapshots/*")]
        places += [*folder.glob(f"blobs/*{PARTIAL}"), locks, *locks.glob("*")]
    return any(os.path.exists(each) and not os.access(each, os.W_OK) for each in places)


def inventory(cache: str) -> dict[str, Any]:
    """Return each model with the size of its files, wherever their links lead."""
    models = []
    for folder in sorted(Path(cache).glob("hub/models--*")):
        files = {os.path.realpath(path) for path in folder.rglob("*") if os.path.isfile(path)}
        size = sum(map(size_of, files))
        partial = any(path.endswith(PARTIAL) for path in files)
        revisions = sorted(path.name for path in folder.glob("snapshots/*"))
        models.append(
            {"folder": folder.name, "bytes": size, "partial": partial, "revisions": revisions}
        )
    return {"models": models, "free": room(Path(cache))["free"]}


def delete(folder: str, views: str) -> bool:
    """Delete a model, and its files in the shared store that nothing else uses.

    Say whether it was here.
    """
    model = Path(folder)
    if not os.path.lexists(model):
        return False
    store = Path(os.path.realpath(model.parent / "blobs"))
    # Each link goes after its file, so that a deletion which is cut short can be repeated.
    for link in [] if model.is_symlink() else sorted(model.glob("blobs/*")):
        shared = Path(os.path.realpath(link))
        if shared.parent.parent == store and shared.parent.is_dir():
            with locked(shared.with_name(f"{shared.name}.lock")):
                if not _is_used_beside(model, shared):
                    shared.unlink(missing_ok=True)
                    shared.with_name(f"{shared.name}.refs").unlink(missing_ok=True)
                link.unlink()
    if model.is_symlink():
        model.unlink()
    else:
        shutil.rmtree(model)
    for view in Path(views).glob(f"*/hub/{model.name}"):
        shutil.rmtree(view.parent.parent, ignore_errors=True)
    return True


def _is_used_beside(model: Path, shared: Path) -> bool:
    """Say whether another repository links to a shared file.

    The store's own list of links is only a hint.
    """
    others = [
        each / "blobs" for each in model.parent.glob("*--*") if each != model and each.is_dir()
    ]
    for blobs in others:
        # A folder that cannot be read raises, and so ends the deletion.
        with suppress(FileNotFoundError), os.scandir(blobs) as entries:
            if any(
                entry.is_symlink() and Path(os.readlink(entry)).name == shared.name
                for entry in entries
            ):
                return True
    return False


def write_view(cache: str, folder: str, refs: dict[str, dict[str, str]]) -> None:
    """Make a folder shaped like a cache, in which these refs lead to the owner's snapshots."""
    for repository, commits in refs.items():
        owners = Path(cache, "hub", repository)
        view = Path(folder, "hub", repository)
        # Docker mounts over it, and cannot make it in a read-only mount.
        (owners / "refs").mkdir(exist_ok=True)
        for name, commit in commits.items():
            write_ref(view / "refs", name, commit)
        with suppress(FileExistsError):
            (view / "snapshots").symlink_to(owners / "snapshots")
