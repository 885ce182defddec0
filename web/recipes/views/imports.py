"""The addresses of what recipes come with, and imports from repositories."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import URLPattern, path

from cluster.models.recipes import Recipe
from cluster.results import Problem
from tasks.recipes import imports
from web.core.views import action, go, page, person
from web.recipes.views import files, history, recipes, secrets


@page
def form(request: HttpRequest) -> HttpResponse:
    return render(request, "recipes/import.html")


@action
def look(request: HttpRequest) -> HttpResponse:
    url, ref, folder = (request.POST.get(key, "").strip() for key in ("repository", "ref", "path"))
    done = imports.import_repository(
        person(request), url, ref, [folder] if folder else None, dry_run=True
    )
    return render(request, "recipes/found.html", {"done": done})


@action
def take(request: HttpRequest) -> HttpResponse:
    """At the commit that was looked at, whatever the branch has become."""
    paths = request.POST.getlist("chosen")
    if not paths:
        raise Problem("import.empty", "No recipe is ticked.", "Tick those that you want.")
    url, commit = request.POST.get("fetched_from", ""), request.POST.get("commit", "")
    done = imports.import_repository(person(request), url, commit, paths, overwrite=True)
    if len(done.stored) == 1 and not done.results:
        return go(request, "recipe", done.stored[0], say=f"{done.stored[0]} is imported.")
    return render(request, "recipes/imported.html", {"done": done})


@action
def fetch(request: HttpRequest, name: str) -> HttpResponse:
    recipe = get_object_or_404(Recipe, name=name)
    if "repository" in request.POST:
        imports.fetch_mods(
            person(request), recipe, request.POST["repository"], request.POST.get("ref", "")
        )
    else:
        imports.fetch_files(person(request), recipe)
    return go(request, "recipe", name, say="The files are fetched.")


of_cluster: list[URLPattern] = []
of_panel: list[URLPattern] = [
    path("import-recipes", form, name="recipe-import"),
    path("import-recipes/look", look, name="recipe-import-look"),
    path("import-recipes/take", take, name="recipe-import-take"),
    path("recipes/<str:name>/edit", recipes.edit, name="recipe-edit"),
    path("recipes/<str:name>/check", recipes.check, name="recipe-check"),
    path("recipes/<str:name>/fetch", fetch, name="recipe-fetch"),
    path("recipes/<str:name>/export", files.export, name="recipe-export"),
    path("recipes/<str:name>/file", files.download, name="recipe-file"),
    path("recipes/<str:name>/add-files", files.add, name="recipe-files-add"),
    path("recipes/<str:name>/remove-file", files.remove, name="recipe-file-remove"),
    path("recipes/<str:name>/history", history.index, name="recipe-history"),
    path(
        "recipes/<str:name>/history/<int:number>/restore",
        history.restore,
        name="recipe-restore",
    ),
    path("secrets", secrets.index, name="recipe-secrets"),
    path("secrets/set", secrets.save, name="secret-set"),
    path("secrets/delete", secrets.delete, name="secret-delete"),
]
