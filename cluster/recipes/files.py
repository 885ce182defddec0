"""The files that are kept with a recipe, and where each goes in its containers."""

import codecs
import hashlib
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from cluster.recipes.fields import MODS_AT, Need, Step
from cluster.recipes.recipe import Recipe
from cluster.results import Problem

CHECK = "recipe.files"
MAX_FILES = 500
MAX_FILE_BYTES = 8 * 2**20
MAX_TOTAL_BYTES = 16 * 2**20


@dataclass(frozen=True)
class File:
    content: bytes
    executable: bool = False

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @property
    def text(self) -> str | None:
        """Return the content as text, or None if it is binary."""
        try:
            return None if b"\0" in self.content else self.content.decode()
        except UnicodeDecodeError:
            return None


Files = Mapping[str, File]  # by relative path, with `/`; only regular files


def check_sizes(sizes: Mapping[str, int]) -> None:
    fix = "Put large files in the image, or on the nodes with `mounts`."
    if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_TOTAL_BYTES:
        limit = f"{MAX_FILES} files or {MAX_TOTAL_BYTES >> 20} MB"
        raise Problem(CHECK, f"The recipe's files pass the limit of {limit}.", fix)
    for path, size in sizes.items():
        if size > MAX_FILE_BYTES:
            summary = f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB."
            raise Problem(CHECK, summary, fix)


def check(files: Files) -> None:
    """Raise if the files are too many or too large, or if a path is unsafe."""
    check_sizes({path: len(file.content) for path, file in files.items()})
    for path in files:
        parts = path.split("/")
        if len(path) > 300 or {"", ".", ".."} & {*parts} or not path.isprintable() or "\\" in path:
            fix = "Use a path like mods/fix/run.sh, without `..`."
            raise Problem(CHECK, f"{path[:100]!r} cannot be the name of a recipe's file.", fix)
        for depth in range(1, len(parts)):
            folder = "/".join(parts[:depth])
            if folder in files:
                summary = f"{folder} is both a file and a folder."
                raise Problem(CHECK, summary, "Rename one of them.")


def under(paths: Iterable[str], path: str) -> list[str]:
    """Return the file at that path, or the files in that folder."""
    return [name for name in paths if name == path or name.startswith(f"{path}/")]


def copied_from(step: Step) -> str:
    """Return the path that a step copies from.

    A path on the author's machine keeps only its last part.
    """
    path = posixpath.normpath(step.copied)
    return posixpath.basename(path) if re.match(r"[/~$]|\.\.", path) else path


def placed(recipe: Recipe, files: Files) -> dict[str, File]:
    """Return the files by their absolute path in the container."""
    places = [(mod.folder, mod.at) for mod in recipe.mods]
    places += [(kept.path, kept.at) for kept in recipe.files]
    for step in recipe.pre_exec:
        if step.copied:
            path = copied_from(step)
            places.append((path, step.dest or f"{MODS_AT}/{posixpath.basename(path)}"))
    return {
        posixpath.normpath(at + name.removeprefix(path)): files[name]
        for path, at in places
        if at
        for name in under(files, path)
    }


def saved_for_windows(files: Files) -> list[str]:
    """Return a note on each script that bash would misread.

    None is converted, since what runs must be what was approved.
    """
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return [
        f"{path} has Windows line ends or a byte-order mark, which bash misreads."
        " Save it as UTF-8 with LF line ends."
        for path, file in files.items()
        if path.endswith(".sh")
        and (file.content.startswith(marks) or file.content.partition(b"\n")[0].endswith(b"\r"))
    ]


def missing(recipe: Recipe, files: Collection[str]) -> list[Need]:
    """Return what the recipe names and its files, given by their paths, lack."""
    beside = (
        "Import the recipe from its repository,"
        " or add it with `patchbay recipe add` from a folder that has it."
    )
    needs = [
        Need(what=f"the mod {mod.reference}", fix=beside)
        for mod in recipe.mods
        if mod.script not in files
    ]
    for kept in recipe.files:
        if not under(files, kept.path):
            fix = "Fetch the author's files on the recipe's page."
            needs.append(Need(what=kept.path, fix=fix if kept.repository else beside))
    for step in recipe.pre_exec:
        path = copied_from(step)
        if step.copied and not under(files, path):
            needs.append(
                Need(what=f"{step.copied}, to copy", fix=f"Add it to the recipe's files as {path}.")
            )
    return needs
