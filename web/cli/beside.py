"""The files that lie beside a recipe on this machine."""

import os
from pathlib import Path

from cluster.recipes import archive
from cluster.recipes.files import MAX_FILES, File
from cluster.recipes.gather import Bundle, gather
from web.cli import disk

LEVELS_UP = 2  # outside a git checkout; eugr's recipes/4x-spark-cluster/ is that far from its mods/


def read_bundle(name: str) -> Bundle:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    try:
        if path.suffix.lower() == ".zip":
            with path.open("rb") as file:
                return archive.unpack(file.read(archive.MAX_BYTES))[1]
        text = disk.read_text(name)
        checkout = (folder for folder in path.parents if (folder / ".git").exists())
        top = next(checkout, path.parents[min(LEVELS_UP, len(path.parents) - 1)])
        return gather(text, path.relative_to(top).as_posix(), _Folder(top))
    except OSError as error:
        raise disk.unreadable(error.filename, error) from None


class _Folder:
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
        return {
            path: File((file := self._top / path).read_bytes(), bool(file.stat().st_mode & 0o100))
            for path in paths
        }

    def folders_named(self, name: str) -> list[str]:
        return []

    def _is_plain(self, name: str) -> bool:
        path = self._top / name
        return os.path.isfile(path) and os.path.realpath(path) == str(path)

    def _within(self, name: str) -> list[str]:
        path = self._top / name
        if not os.path.isdir(path) or os.path.realpath(path) != str(path):
            return [name] if os.path.lexists(path) else []
        found: list[str] = []
        for folder, folders, names in os.walk(path):
            folders[:] = [each for each in folders if each not in (".git", "__pycache__")]
            linked = [each for each in folders if Path(folder, each).is_symlink()]
            found += [
                Path(folder, each).relative_to(self._top).as_posix() for each in (*names, *linked)
            ]
            if len(found) > 2 * MAX_FILES:
                break
        return sorted(found)
