"""What lies on this node's disk: cached models, and images on their way."""

import hashlib
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .landing import PARTIAL, PIECE, Failure, sizes_in

MAX_HEADER, MAX_CONFIG = 100_000_000, 1 << 20


def _room(path: Path) -> dict[str, int]:
    nearest = next(one for one in (path, *path.parents) if os.path.exists(one))
    return {"free": shutil.disk_usage(nearest).free, "device": nearest.stat().st_dev}


def _stated_size(path: Path) -> int:
    """A safetensors file says how long it is. -1 if it does not even do that."""
    with suppress(ValueError, LookupError, TypeError, AttributeError), path.open("rb") as file:
        if (length := int.from_bytes(file.read(8), "little")) < MAX_HEADER:
            tensors = (one for name, one in json.loads(file.read(length)).items() if name != "__metadata__")
            return 8 + length + int(max((one["data_offsets"][1] for one in tensors), default=0))
    return -1


def measure(cache: str, folders: list[str]) -> dict[str, Any]:
    """For each file of a snapshot: its size, the size it should have, and what an index or a config says."""
    files: dict[str, dict[str, Any]] = {}
    blobs: dict[str, int] = {}
    for folder in map(Path, folders):
        sizes = sizes_in(folder)
        with suppress(OSError):
            blobs |= {blob.name.removesuffix(PARTIAL): blob.stat().st_size for blob in folder.glob("blobs/*")}
        for path in folder.glob("snapshots/*/**/*"):
            with suppress(OSError):
                if not path.is_file():
                    continue
                found = files[str(path)] = {"size": path.stat().st_size, "due": sizes.get(path.resolve().name)}
                if path.suffix == ".safetensors" and found["due"] is None:
                    found["due"] = _stated_size(path)
                elif path.name == "config.json":
                    found["text"] = path.read_text(errors="replace")[:MAX_CONFIG]
                elif path.name.endswith((".safetensors.index.json", ".bin.index.json")):
                    try:
                        found["shards"] = sorted(map(str, set(json.loads(path.read_bytes())["weight_map"].values())))
                    except (ValueError, LookupError, TypeError, AttributeError):
                        found["due"] = -1
    inner = (one for folder in map(Path, folders) for one in (folder, *folder.glob("*"), *folder.glob("*/*")))
    locked = any(
        os.path.exists(one) and not os.access(one, os.W_OK) for one in (Path(cache), Path(cache, "hub"), *inner)
    )
    return {"files": files, "blobs": blobs, "locked": locked, **_room(Path(cache))}


def inventory(cache: str) -> dict[str, Any]:
    models = []
    for folder in sorted(Path(cache).glob("hub/models--*")):
        files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
        size, partial = sum(path.stat().st_size for path in files), any(path.suffix == PARTIAL for path in files)
        revisions = sorted(path.name for path in folder.glob("snapshots/*"))
        models.append({"folder": folder.name, "bytes": size, "partial": partial, "revisions": revisions})
    return {"models": models, "free": _room(Path(cache))["free"]}


def _docker(*words: str) -> str:
    done = subprocess.run(["docker", *words], capture_output=True, text=True)
    if done.returncode:
        raise Failure("docker", done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def weigh_image(image: str) -> dict[str, int]:
    """Its size, or 0 if it is not here, and the room where Docker keeps images."""
    size = 0
    with suppress(Failure, ValueError):
        size = int(_docker("image", "inspect", "--format", "{{.Size}}", image))
    return {"size": size, **_room(Path(_docker("info", "--format", "{{.DockerRootDir}}")))}


def _save(image: str, archive: Path) -> str:
    """Returns the archive's hash."""
    state, owner = hashlib.sha256(), archive.parent.stat()
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with archive.open("wb") as file, subprocess.Popen(["docker", "save", image], **pipes) as docker:
        assert docker.stdout and docker.stderr
        os.fchmod(file.fileno(), 0o600)
        os.fchown(file.fileno(), owner.st_uid, -1)
        while piece := docker.stdout.read(PIECE):
            state.update(piece)
            file.write(piece)
        said = docker.stderr.read().decode(errors="replace")
    if docker.returncode:
        raise Failure("docker", said.strip().rpartition("\n")[2])
    return state.hexdigest()


def pack_image(image: str, path: str) -> dict[str, Any]:
    """An archive that an interrupted copy left is used again, so that the copy can resume."""
    archive, note = Path(path), Path(f"{path}.sha256")
    if not (archive.exists() and note.exists() and note.stat().st_size):
        try:
            note.write_text(_save(image, archive))
        except (OSError, Failure):
            archive.unlink(missing_ok=True)  # half an archive is of no use, and may be what fills the disk
            raise
    return {"size": archive.stat().st_size, "digest": note.read_text()}


def unpack_image(path: str) -> dict[str, str]:
    return {"said": _docker("load", "--input", path)}
