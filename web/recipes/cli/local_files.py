"""Reads a recipe from this machine, with the files beside it that it names."""

import os
import stat
from pathlib import Path

from cluster.recipes import archive
from cluster.recipes.files import MAX_FILES, File
from cluster.recipes.gather import Bundle, gather
from web.core.cli import files

# How far up to look outside a git checkout. eugr's recipes/4x-spark-cluster/ is this far down.
LEVELS_UP = 2


def read_bundle(name: str) -> Bundle:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    try:
        if path.suffix.lower() == ".zip":
            with path.open("rb") as file:
                return archive.unpack(file.read(archive.MAX_BYTES))[1]
        text = files.read_text(name)
        checkout = (folder for folder in path.parents if (folder / ".git").exists())
        top = next(checkout, path.parents[min(LEVELS_UP, len(path.parents) - 1)])
        return gather(text, path.relative_to(top).as_posix(), _Folder(top))
    except OSError as error:
        raise files.unreadable(error.filename, error) from None


def _read_file(path: Path) -> File:
    return File(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


class _Folder:
    """A folder on this machine, as `gather` reads it. Symbolic links are never followed."""

    def __init__(self, top: Path) -> None:
        self._top = top.resolve()

    def sizes(self, path: str) -> dict[str, int]:
        return {
            name: (self._top / name).stat().st_size
            for name in self._within(path)
            if self._is_plain(name)
        }

    def links(self, path: str) -> list[str]:
        return [name for name in self._within(path) if not self._is_plain(name)]

    def read(self, paths: list[str]) -> dict[str, File]:
        return {name: _read_file(self._top / name) for name in paths}

    def folders_named(self, name: str) -> list[str]:
        return []

    def _is_plain(self, name: str) -> bool:
        path = self._top / name
        return os.path.isfile(path) and os.path.realpath(path) == str(path)

    def _within(self, name: str) -> list[str]:
        path = self._top / name
        if not os.path.isdir(path) or os.path.realpath(path) != str(path):
            return [name] if os.path.lexists(path) else []
        paths: list[str] = []
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [sub for sub in subfolders if sub not in (".git", "__pycache__")]
            links = [sub for sub in subfolders if Path(folder, sub).is_symlink()]
            relative = Path(folder).relative_to(self._top)
            paths += [(relative / entry).as_posix() for entry in (*names, *links)]
            if len(paths) > 2 * MAX_FILES:
                break
        return sorted(paths)
