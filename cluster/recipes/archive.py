"""Packs a recipe with its files into a ZIP file, and unpacks one."""

import io
import stat
import zipfile
import zlib

from cluster.recipes import files
from cluster.recipes.files import File, Files
from cluster.recipes.gather import Bundle, Listed, gather, looks_like_recipe, text_at
from cluster.results import Problem
from cluster.text import listed

CHECK = "recipe.archive"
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
    """Return the path of the one recipe nearest the top, and that recipe with its files."""
    try:
        tree = _Archive(zipfile.ZipFile(io.BytesIO(raw)))
        paths = (path for path in tree.listing if path.endswith((".yaml", ".yml", ".json")))
        texts = {path: text_at(tree, path) or "" for path in paths}
        depths = {path: path.count("/") for path, text in texts.items() if looks_like_recipe(text)}
        top = [path for path, depth in depths.items() if depth == min(depths.values())]
        if len(top) != 1:
            held = f"several recipes: {listed(top[:5])}" if top else "no recipe"
            raise Problem(CHECK, f"The ZIP file holds {held}.", "Pack one recipe with its mods.")
        [path] = top
        return path, gather(texts[path], path, tree)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise Problem(CHECK, "The ZIP file is damaged or encrypted.", "Pack it again.") from None


class _Archive(Listed):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        entries = [
            entry
            for entry in archive.infolist()
            if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")
        ]
        if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_BYTES:
            summary = f"The ZIP file holds more than {MAX_ENTRIES:,} files or {MAX_BYTES >> 20} MB."
            raise Problem(CHECK, summary, "Pack only the recipe and its mods.")
        if any(
            entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            for entry in entries
        ):
            raise Problem(
                CHECK, "The ZIP file is compressed in an unusual way.", "Pack it with Deflate."
            )
        links = [entry.filename for entry in entries if stat.S_ISLNK(entry.external_attr >> 16)]
        self._archive = archive
        self._entries = {
            entry.filename.replace("\\", "/"): entry
            for entry in entries
            if entry.filename not in links
        }
        super().__init__({path: entry.file_size for path, entry in self._entries.items()}, links)

    def read(self, paths: list[str]) -> dict[str, File]:
        return {path: self._read(self._entries[path]) for path in paths}

    def _read(self, entry: zipfile.ZipInfo) -> File:
        # Reading only the stated size bounds what is inflated.
        with self._archive.open(entry) as file:
            return File(file.read(entry.file_size + 1), bool(entry.external_attr >> 16 & 0o100))
