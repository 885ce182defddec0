"""A recipe with its files as one ZIP file."""

import io
import stat
import zipfile
import zlib

from cluster.recipes import files
from cluster.recipes.files import File, Files
from cluster.recipes.gather import Bundle, Listed, gather, looks_like_recipe, text_at
from cluster.results import Problem
from cluster.text import listed

MAX_BYTES = files.MAX_TOTAL_BYTES + 2**20
MAX_ENTRIES = 2 * files.MAX_FILES


def pack(name: str, text: str, kept: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in {**kept, f"{name}.yaml": File(text.encode())}.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def is_archive(raw: bytes) -> bool:
    return raw.startswith(b"PK\x03\x04")


def unpack(raw: bytes) -> tuple[str, Bundle]:
    """The one recipe nearest its top, and that recipe's path."""
    try:
        tree = _Archive(zipfile.ZipFile(io.BytesIO(raw)))
        texts = {
            path: text_at(tree, path) or ""
            for path in tree.listing
            if path.endswith((".yaml", ".yml", ".json"))
        }
        found = [path for path, text in texts.items() if looks_like_recipe(text)]
        found = [
            path for path in found if path.count("/") == min(each.count("/") for each in found)
        ]
        if len(found) != 1:
            held = f"several recipes: {listed(found[:5])}" if found else "no recipe"
            raise Problem(
                "recipe.archive", f"The ZIP file holds {held}.", "Pack one recipe with its mods."
            )
        return found[0], gather(texts[found[0]], found[0], tree)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise Problem(
            "recipe.archive", "The ZIP file is damaged or encrypted.", "Pack it again."
        ) from None


class _Archive(Listed):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        entries = [
            e
            for e in archive.infolist()
            if not e.is_dir() and not e.filename.startswith("__MACOSX/")
        ]
        if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_BYTES:
            summary = f"The ZIP file holds more than {MAX_ENTRIES:,} files or {MAX_BYTES >> 20} MB."
            raise Problem("recipe.archive", summary, "Pack only the recipe and its mods.")
        if any(
            entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for entry in entries
        ):
            raise Problem(
                "recipe.archive",
                "The ZIP file is compressed in an unusual way.",
                "Pack it with Deflate.",
            )
        links = [entry.filename for entry in entries if stat.S_ISLNK(entry.external_attr >> 16)]
        self._archive = archive
        self._entries = {
            e.filename.replace("\\", "/"): e for e in entries if e.filename not in links
        }
        super().__init__({path: entry.file_size for path, entry in self._entries.items()}, links)

    def read(self, paths: list[str]) -> dict[str, File]:
        return {path: self._read(self._entries[path]) for path in paths}

    def _read(self, entry: zipfile.ZipInfo) -> File:
        with self._archive.open(entry) as file:  # by its stated size, which bounds what is inflated
            return File(file.read(entry.file_size + 1), bool(entry.external_attr >> 16 & 0o100))
