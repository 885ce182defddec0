"""Uploads, downloads and removes a recipe's files, and exports the recipe with them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.recipes import Recipe
from cluster.recipes import archive, files
from cluster.recipes.files import File
from cluster.results import Problem
from cluster.text import counted, tidy
from tasks.recipes import library
from web.core import downloads
from web.core.views import action, go, page, refuse
from web.recipes.views.recipes import opened_version


def _attachment(name: str, content: bytes) -> HttpResponse:
    return downloads.whole(name, "application/octet-stream", content)


@page
def export(request: HttpRequest, name: str) -> HttpResponse:
    recipe = get_object_or_404(Recipe, name=name)
    try:
        text = library.export_recipe(recipe, request.GET.get("format", "patchbay"))
    except Problem as problem:
        return refuse(request, problem, 200)
    if recipe.manifest:
        return _attachment(f"{name}.zip", archive.pack(name, text, recipe.files()))
    return _attachment(f"{name}.yaml", text.encode())


@page
def download(request: HttpRequest, name: str) -> HttpResponse:
    path = request.GET.get("path", "")
    file = get_object_or_404(Recipe, name=name).files().get(path)
    if file:
        return _attachment(path.rpartition("/")[2], file.content)
    return go(request, "recipe", name)


@action
def add(request: HttpRequest, name: str) -> HttpResponse:
    folder = tidy(request.POST.get("folder", "")).strip().strip("/")
    uploads = {
        f"{folder}/{upload.name}".lstrip("/"): upload for upload in request.FILES.getlist("files")
    }
    if not uploads:
        raise Problem("recipe.files", "No file is chosen.", "Choose one or more.")
    files.check_sizes({path: upload.size or 0 for path, upload in uploads.items()})
    contents = {path: upload.read() for path, upload in uploads.items()}
    added = {path: File(content, content.startswith(b"#!")) for path, content in contents.items()}
    recipe = get_object_or_404(Recipe, name=name)
    library.change_files(request.user, recipe, added, based_on=opened_version(request))
    return go(request, "recipe-edit", name, say=f"Saved {counted(len(added), 'file')}.")


@action
def remove(request: HttpRequest, name: str) -> HttpResponse:
    path = request.POST.get("path", "")
    recipe = get_object_or_404(Recipe, name=name)
    library.change_files(
        request.user, recipe, {path: None}, f"Removed {path}", based_on=opened_version(request)
    )
    return go(request, "recipe-edit", name, say="The file is removed.")
