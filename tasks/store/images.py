"""Lists this node's Docker images, and packs and unpacks them for a copy to another node."""

import hashlib
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .local_cache import room
from .verified_download import PIECE, Failure

# The settings that change how an image runs. Docker's versions print different empty ones.
SETTINGS = ("Env", "Cmd", "Entrypoint", "WorkingDir", "User")


def _docker(*words: str) -> str:
    done = subprocess.run(["docker", *words], capture_output=True, text=True)
    if done.returncode:
        raise Failure("docker", done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def list_builds(names: list[str], pattern: str) -> list[tuple[str, str, str]]:
    """Return the name, ID and build of each image with one of the names, or a matching tag."""
    tagged = _docker(
        "images", "--filter", f"reference={pattern}", "--format", "{{.Repository}}:{{.Tag}}"
    ).split()
    builds = []
    for name in [*names, *tagged]:
        with suppress(Failure):
            image = json.loads(_docker("image", "inspect", name))[0]
            builds.append((name, image["Id"], build_of(image)))
    return builds


def build_of(image: dict[str, Any]) -> str:
    """Return a hash of an image's layers and settings.

    Unlike its ID, that is the same in both of Docker's image stores.
    """
    settings = [(image.get("Config") or {}).get(name) or None for name in SETTINGS]
    contents = json.dumps([image["RootFS"].get("Layers"), settings])
    return hashlib.sha256(contents.encode()).hexdigest()


def measure_image(image: str) -> dict[str, int]:
    """Return an image's size, or 0 if it is not here, and the room on Docker's disk."""
    size = 0
    with suppress(Failure, ValueError):
        size = int(_docker("image", "inspect", "--format", "{{.Size}}", image))
    return {"size": size, **room(Path(_docker("info", "--format", "{{.DockerRootDir}}")))}


def _save(image: str, archive: Path) -> str:
    """Save an image to an archive, and return the archive's hash."""
    checksum = hashlib.sha256()
    owner = archive.parent.stat()
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with archive.open("wb") as file, subprocess.Popen(["docker", "save", image], **pipes) as docker:
        assert docker.stdout and docker.stderr
        os.fchmod(file.fileno(), 0o600)
        os.fchown(file.fileno(), owner.st_uid, -1)
        while piece := docker.stdout.read(PIECE):
            checksum.update(piece)
            file.write(piece)
        errors = docker.stderr.read().decode(errors="replace")
    if docker.returncode:
        raise Failure("docker", errors.strip().rpartition("\n")[2])
    return checksum.hexdigest()


def pack_image(image: str, path: str) -> dict[str, Any]:
    """Save an image for copying. An archive from an interrupted copy is reused, to resume it."""
    archive = Path(path)
    hash_file = Path(f"{path}.sha256")
    if not (archive.exists() and hash_file.exists() and hash_file.stat().st_size):
        try:
            hash_file.write_text(_save(image, archive))
        except (OSError, Failure):
            # Half an archive is of no use, and may be what fills the disk.
            archive.unlink(missing_ok=True)
            raise
    return {"size": archive.stat().st_size, "digest": hash_file.read_text()}


def unpack_image(path: str) -> None:
    _docker("load", "--input", path)
