"""A unit's file system, held in memory, with owners and permissions."""

import errno
import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

ROOT = "root"
READ, WRITE, ENTER = 4, 2, 1
MAX_LINKS = 40


@dataclass
class Entry:
    kind: Literal["file", "folder", "link"]
    text: str = ""  # a link's target
    mode: int = 0o644
    owner: str = ROOT
    size: int = 0  # of a large file whose bytes are not simulated

    def allows(self, user: str, right: int) -> bool:
        return user == ROOT or bool(self.mode >> (6 if user == self.owner else 0) & right)


def failure(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def parents(path: str) -> list[str]:
    """Return the folders above a path, from the top down."""
    parts = path.split("/")
    return ["/", *("/".join(parts[:length]) for length in range(2, len(parts)))]


def matching(pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """Match as a shell does: a wildcard crosses no slash, and skips hidden names."""
    wanted = pattern.split("/")
    for path in paths:
        if path.count("/") == len(wanted) - 1 and all(
            part == name or (fnmatchcase(name, part) and (part[:1] == "." or name[:1] != "."))
            for name, part in zip(path.split("/"), wanted, strict=True)
        ):
            yield path


@dataclass
class Disk:
    entries: dict[str, Entry] = field(default_factory=lambda: {"/": Entry("folder", mode=0o755)})

    def resolve(self, path: str) -> str:
        path = posixpath.normpath(posixpath.join("/", path))
        for _ in range(MAX_LINKS):
            entry = self.entries.get(path)
            if not entry or entry.kind != "link":
                break
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.text))
        return path

    def _reachable(self, path: str, user: str) -> bool:
        return all(self.entries[folder].allows(user, ENTER) for folder in parents(path))

    def find(self, path: str, user: str = ROOT) -> Entry | None:
        path = self.resolve(path)
        return self.entries[path] if path in self.entries and self._reachable(path, user) else None

    def read(self, path: str, user: str = ROOT) -> str | None:
        entry = self.find(path, user)
        return entry.text if entry and entry.kind == "file" and entry.allows(user, READ) else None

    def glob(self, pattern: str, user: str = ROOT) -> list[str]:
        return sorted(
            path for path in matching(pattern, self.entries) if self._reachable(path, user)
        )

    def _may_change(self, path: str, user: str) -> None:
        folder = self.entries[posixpath.dirname(path)]
        if folder.kind != "folder":
            raise failure(errno.ENOTDIR, path)
        if not (self._reachable(path, user) and folder.allows(user, WRITE)):
            raise failure(errno.EACCES, path)

    def make_folder(self, path: str, mode: int = 0o755, user: str = ROOT) -> None:
        path = self.resolve(path)
        for folder in (*parents(path), path):
            if folder not in self.entries:
                self._may_change(folder, user)
                self.entries[folder] = Entry(
                    "folder", mode=mode if folder == path else 0o755, owner=user
                )

    def write(self, path: str, text: str, mode: int = 0o644, user: str = ROOT) -> None:
        """Replace the file as a rename would, so the folder's permissions decide."""
        path = self.resolve(path)
        self.make_folder(posixpath.dirname(path), user=user)
        self._may_change(path, user)
        if path in self.entries and self.entries[path].kind == "folder":
            raise failure(errno.EISDIR, path)
        self.entries[path] = Entry("file", text, mode, user)

    def link(self, path: str, target: str, user: str = ROOT) -> None:
        self.make_folder(posixpath.dirname(path), user=user)
        self._may_change(path, user)
        self.entries.setdefault(path, Entry("link", target, 0o777, user))

    def remove(self, path: str, user: str = ROOT, recursive: bool = False) -> None:
        if path not in self.entries:
            return
        self._may_change(path, user)
        if self.entries[path].kind == "folder" and not recursive:
            raise failure(errno.EISDIR, path)
        for name in [name for name in self.entries if name == path or name.startswith(f"{path}/")]:
            del self.entries[name]
