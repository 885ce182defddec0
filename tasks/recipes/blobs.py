"""Stores the contents of recipes' files, each once under its SHA-256."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from cluster.models.recipes import Blob, Recipe, RecipeVersion
from cluster.models.serving import Source
from cluster.recipes.files import MAX_FILE_BYTES, File, Files
from cluster.results import Problem

GRACE = timedelta(hours=1)  # for an upload in pieces to be finished


def put(file: File) -> str:
    Blob.objects.update_or_create(
        sha256=file.sha256, defaults={"content": file.content, "stored_at": timezone.now()}
    )
    return file.sha256


def store(files: Files) -> dict[str, Any]:
    """Store the files, and return their manifest."""
    return {
        path: {"sha256": put(file), "size": len(file.content), "executable": file.executable}
        for path, file in files.items()
    }


def joined(pieces: list[str]) -> bytes:
    """Return a file that was uploaded in these pieces."""
    content = b""
    for sha256 in pieces:
        blob = Blob.objects.filter(sha256=sha256).first()
        if not blob:
            raise Problem(
                "recipe.files", f"The panel has no piece {sha256[:64]}.", "Upload it again."
            )
        content += bytes(blob.content)
        if len(content) > MAX_FILE_BYTES:
            summary = f"A file is larger than the limit of {MAX_FILE_BYTES >> 20} MB."
            raise Problem("recipe.files", summary, "Leave it out, or put it in the recipe's image.")
    return content


def sweep() -> None:
    """Delete what no version of any recipe has, and no deployment was launched from."""
    used = {
        entry["sha256"]
        for model in (Recipe, RecipeVersion, Source)
        for manifest in model.objects.values_list("manifest", flat=True)
        for entry in manifest.values()
    }
    old = Blob.objects.filter(stored_at__lt=timezone.now() - GRACE)
    for sha256 in set(old.values_list("sha256", flat=True)) - used:
        old.filter(sha256=sha256).delete()
