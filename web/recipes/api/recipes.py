"""Recipes, their files and history, and stored secrets."""

import base64
from dataclasses import asdict
from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Base64Bytes, Field

from cluster import access
from cluster.models.recipes import Recipe, RecipeVersion, Secret
from cluster.recipes.export import export
from cluster.recipes.files import MAX_FILES, File, check_sizes
from cluster.recipes.recipe import read_recipe
from cluster.serving.service.review import changes, review
from tasks.recipes import blobs, imports, library, secrets
from web.core.api import answers, lookup, shapes
from web.core.api.errors import Missing
from web.core.api.paging import LongPage
from web.core.api.shapes import Body, Json

router = Router(tags=["recipes"])


class Piece(Body):
    base64: Base64Bytes


class Upload(Body):
    """A request has a limit of size, so a file is sent beforehand, in pieces."""

    pieces: Annotated[list[str], Field(max_length=100)]
    executable: bool = False


class RecipeText(Body):
    text: str
    files: Annotated[dict[str, Upload], Field(max_length=MAX_FILES)] | None = None
    version: int | None = None


class Draft(Body):
    text: str


class Source(Body):
    repository: str = ""
    ref: str = ""


class Import(Source):
    paths: Annotated[list[str], Field(max_length=imports.MAX_RECIPES)] = []
    dry_run: bool = False
    replace: bool = False
    approve: bool = False


class Value(Body):
    value: str


def _shown(row: Recipe) -> Json:
    seen = review(row.text, row.files(), secrets.names())
    more = {
        "version": row.version,
        "files": row.manifest,
        "origin": row.origin or None,
        "moved": row.moved,
    }
    return (
        shapes.recipe(row) | more | {key: seen[key] for key in ("launchable", "obstacles", "notes")}
    )


def _version(row: RecipeVersion) -> Json:
    saved = {"saved_at": row.saved_at, "saved_by": row.saved_by and row.saved_by.username}
    return {"version": row.number, "approved": row.approved, "remark": row.remark, **saved}


def _numbered(request: HttpRequest, recipe: str, number: int) -> RecipeVersion:
    found = lookup.recipe(request, recipe).versions.filter(number=number).first()
    if found:
        return found
    raise Missing(
        "version.missing", f"{recipe} has no version {number}.", "Choose one from its history."
    )


@router.get("/recipes", response=answers.list_of("recipes", answers.Recipe))
def list_recipes(request: HttpRequest, page: Query[LongPage]) -> Json:
    access.require(request.user, "viewer")
    return page.of(
        "recipes", Recipe.objects.select_related("saved_by").defer("text"), shapes.recipe, by="name"
    )


@router.get("/recipes/{recipe}", response=answers.RecipeDetail)
def get_recipe(request: HttpRequest, recipe: str) -> Json:
    row = lookup.recipe(request, recipe)
    return _shown(row) | {"text": row.text}


@router.put("/recipes/{recipe}", response=answers.RecipeDetail)
def save_recipe(request: HttpRequest, recipe: str, body: RecipeText) -> Json:
    """Without `files`, those that it has stay. With `version`, it is refused if that is not the latest."""
    access.require(request.user, "operator")
    kept: dict[str, File] = {}
    for path, upload in (body.files or {}).items():
        kept[path] = File(blobs.joined(upload.pieces), upload.executable)
        check_sizes({name: len(file.content) for name, file in kept.items()})
    given = None if body.files is None else kept
    return _shown(
        library.save_recipe(request.user, recipe, body.text, given, based_on=body.version)
    )


@router.post("/recipes/{recipe}/check", response=answers.RecipeReview)
def check_recipe(request: HttpRequest, recipe: str, body: Draft) -> Json:
    """What this text would run with the recipe's files. Nothing is stored."""
    return review(
        body.text,
        dict.fromkeys(lookup.recipe(request, recipe).manifest, File(b"")),
        secrets.names(),
    )


def _file(row: Recipe, path: str) -> File:
    found = row.files().get(path)
    if found:
        return found
    raise Missing(
        "recipe.file",
        f"{row} has no file “{path[:200]}”.",
        "Choose one that the recipe's page lists.",
    )


def _encoded(file: File) -> Json:
    return {"base64": base64.b64encode(file.content).decode(), "executable": file.executable}


@router.get("/recipes/{recipe}/file")
def get_recipe_file(request: HttpRequest, recipe: str, path: str) -> Json:
    """Its content as `base64`, and whether it is `executable`."""
    return _encoded(_file(lookup.recipe(request, recipe), path))


@router.put("/recipes/{recipe}/file", response=answers.RecipeDetail)
def save_recipe_file(
    request: HttpRequest, recipe: str, path: str, body: Upload, version: int | None = None
) -> Json:
    """Adds or replaces one file. With `version`, it is refused if that is not the latest."""
    row = lookup.recipe(request, recipe)
    access.require(request.user, "operator")
    file = File(blobs.joined(body.pieces), body.executable)
    return _shown(library.change_files(request.user, row, {path: file}, based_on=version))


@router.delete("/recipes/{recipe}/file", response={204: None})
def delete_recipe_file(
    request: HttpRequest, recipe: str, path: str, version: int | None = None
) -> None:
    row = lookup.recipe(request, recipe)
    access.require(request.user, "operator")
    _file(row, path)
    library.change_files(request.user, row, {path: None}, f"Removed {path}", based_on=version)


@router.post("/recipe-pieces")
def upload_piece(request: HttpRequest, body: Piece) -> Json:
    access.require(request.user, "operator")
    return {"sha256": blobs.put(File(body.base64))}


@router.post("/recipes/{recipe}/approve", response=answers.Recipe)
def approve_recipe(request: HttpRequest, recipe: str, version: int | None = None) -> Json:
    library.approve_recipe(request.user, lookup.recipe(request, recipe), version)
    return shapes.recipe(lookup.recipe(request, recipe))


@router.delete("/recipes/{recipe}", response={204: None})
def delete_recipe(request: HttpRequest, recipe: str) -> None:
    library.delete_recipe(request.user, lookup.recipe(request, recipe))


@router.get("/recipes/{recipe}/export")
def export_recipe(request: HttpRequest, recipe: str, format: str = "patchbay") -> Json:
    row = lookup.recipe(request, recipe)
    kept = {path: _encoded(file) for path, file in row.files().items()}
    return {"name": row.name, "text": export(read_recipe(row.text), format), "files": kept}


@router.post("/recipes/{recipe}/fetch", response=answers.RecipeDetail)
def fetch_files(request: HttpRequest, recipe: str, body: Source) -> Json:
    """Takes what `files` names; with `repository`, also the mods that it lacks."""
    row = imports.fetch_files(request.user, lookup.recipe(request, recipe))
    return _shown(
        imports.fetch_mods(request.user, row, body.repository, body.ref) if body.repository else row
    )


@router.get(
    "/recipes/{recipe}/versions", response=answers.list_of("versions", answers.RecipeVersion)
)
def list_versions(request: HttpRequest, recipe: str, page: Query[LongPage]) -> Json:
    """Newest first."""
    rows = (
        lookup.recipe(request, recipe).versions.select_related("saved_by").defer("text", "manifest")
    )
    return page.of("versions", rows, _version, by="-number")


@router.get("/recipes/{recipe}/versions/{version}", response=answers.RecipeVersion)
def get_version(request: HttpRequest, recipe: str, version: int) -> Json:
    """With its `text` and `files`, and its `changes` from the version before."""
    row = _numbered(request, recipe, version)
    before = row.recipe.versions.filter(number__lt=version).first() or RecipeVersion()
    changed = [
        asdict(change) for change in changes(before.text, before.files(), row.text, row.files())
    ]
    return _version(row) | {"text": row.text, "files": row.manifest, "changes": changed}


@router.post("/recipes/{recipe}/versions/{version}/restore", response=answers.RecipeDetail)
def restore_version(request: HttpRequest, recipe: str, version: int) -> Json:
    return _shown(library.restore_recipe(request.user, _numbered(request, recipe, version)))


@router.post("/recipe-imports")
def import_repository(request: HttpRequest, body: Import) -> Json:
    options = {"dry_run": body.dry_run, "overwrite": body.replace, "approve": body.approve}
    done = imports.import_repository(request.user, body.repository, body.ref, body.paths, **options)
    return asdict(done) | {"results": [result.to_json() for result in done.results]}


@router.get("/secrets", response=answers.list_of("secrets", answers.StoredSecret))
def list_secrets(request: HttpRequest, page: Query[LongPage]) -> Json:
    """Their names, never their values."""
    access.require(request.user, "admin")
    users = secrets.users_of()

    def shape(row: Secret) -> Json:
        return {"name": row.name, "saved_at": row.saved_at, "recipes": users.get(row.name, [])}

    return page.of("secrets", Secret.objects.only("name", "saved_at"), shape, by="name")


@router.put("/secrets/{name}")
def set_secret(request: HttpRequest, name: str, body: Value) -> Json:
    return {"name": secrets.set_secret(request.user, name, body.value).name}


@router.delete("/secrets/{name}", response={204: None})
def delete_secret(request: HttpRequest, name: str) -> None:
    secrets.delete_secret(request.user, name)
