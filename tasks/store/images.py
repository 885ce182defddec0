"""The images on this node, and their archives on the way to another."""

import hashlib
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from .local_cache import room
from .verified_download import PIECE, Failure

# What of an image's settings changes how it runs. Docker versions differ in which empty ones they print.
SETTINGS = ("Env", "Cmd", "Entrypoint", "WorkingDir", "User")


def _docker(*words: str) -> str:
    done = subprocess.run(["docker", *words], capture_output=True, text=True)
    if done.returncode:
        raise Failure("docker", done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def list_builds(names: list[str], pattern: str) -> list[tuple[str, str, str]]:
    """Returns the name, ID and build of each image here that has one of the names, or a tag like the pattern."""
    tagged = _docker(
        "images", "--filter", f"reference={pattern}", "--format", "{{.Repository}}:{{.Tag}}"
    ).split()
    found = []
    for name in [*names, *tagged]:
        with suppress(Failure):
            image = json.loads(_docker("image", "inspect", name))[0]
            found.append((name, image["Id"], build_of(image)))
    return found


def build_of(image: dict[str, Any]) -> str:
    """Returns a hash of an image's layers and settings, which unlike its ID is the same in both of Docker's stores."""
    settings = [(image.get("Config") or {}).get(name) or None for name in SETTINGS]
    return hashlib.sha256(
        json.dumps([image["RootFS"].get("Layers"), settings]).encode()
    ).hexdigest()


def weigh_image(image: str) -> dict[str, int]:
    """Its size, or 0 if it is not here, and the room where Docker keeps images."""
    size = 0
    with suppress(Failure, ValueError):
        size = int(_docker("image", "inspect", "--format", "{{.Size}}", image))
    return {"size": size, **room(Path(_docker("info", "--format", "{{.DockerRootDir}}")))}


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
            archive.unlink(
                missing_ok=True
            )  # half an archive is of no use, and may be what fills the disk
            raise
    return {"size": archive.stat().st_size, "digest": note.read_text()}


def unpack_image(path: str) -> dict[str, str]:
    return {"said": _docker("load", "--input", path)}
