"""The pages that import recipes from a repository, and fetch a recipe's files."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from cluster.models.recipes import Recipe
from cluster.results import Problem
from tasks.recipes import imports
from web.core.forms import fields
from web.core.views import action, go, page


@page
def form(request: HttpRequest) -> HttpResponse:
    return render(request, "recipes/import.html")


@action
def look(request: HttpRequest) -> HttpResponse:
    url, ref, folder = map(str.strip, fields(request, "repository", "ref", "path"))
    done = imports.import_repository(
        request.user, url, ref, [folder] if folder else None, dry_run=True
    )
    return render(request, "recipes/found.html", {"done": done})


@action
def take(request: HttpRequest) -> HttpResponse:
    """Import at the commit that was looked at, whatever the branch has become since."""
    paths = request.POST.getlist("chosen")
    if not paths:
        raise Problem("import.empty", "No recipe is ticked.", "Tick those that you want.")
    url, commit = fields(request, "fetched_from", "commit")
    done = imports.import_repository(request.user, url, commit, paths, overwrite=True)
    if len(done.stored) == 1 and not done.results:
        return go(request, "recipe", done.stored[0], say=f"{done.stored[0]} is imported.")
    return render(request, "recipes/imported.html", {"done": done})


@action
def fetch(request: HttpRequest, name: str) -> HttpResponse:
    recipe = get_object_or_404(Recipe, name=name)
    if "repository" in request.POST:
        imports.fetch_mods(request.user, recipe, *fields(request, "repository", "ref"))
    else:
        imports.fetch_files(request.user, recipe)
    return go(request, "recipe", name, say="The files are fetched.")
