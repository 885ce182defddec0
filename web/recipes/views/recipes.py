"""Recipes, which all clusters share."""

from contextlib import suppress
from pathlib import PurePath
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.http import urlencode

from cluster import access
from cluster.models.recipes import Recipe
from cluster.recipes import archive, files
from cluster.recipes.files import File
from cluster.results import Problem
from cluster.serving.service.approval import as_root, shown_files
from cluster.serving.service.review import changes, review, service_of
from cluster.text import listed, tidy
from tasks.recipes import library, secrets
from web.core import forms
from web.core.views import action, based_on, cluster_named, go, go_to, page, paged, person


@page
def index(request: HttpRequest) -> HttpResponse:
    stored, names = paged(request, Recipe.objects.select_related("saved_by")), secrets.names()
    # Only which files there are matters here.
    rows = [
        (row, review(row.text, dict.fromkeys(row.manifest, File(b"")), names)) for row in stored
    ]
    return render(request, "recipes/index.html", {"recipes": stored, "rows": rows})


def recipe_page(
    request: HttpRequest, template: str, recipe: Recipe, **context: Any
) -> HttpResponse:
    seen = review(recipe.text, dict.fromkeys(recipe.manifest, File(b"")), secrets.names())
    notes = seen["notes"][len(seen["obstacles"]) :]
    return render(request, template, {"recipe": recipe, "review": seen, "notes": notes, **context})


@page
def detail(request: HttpRequest, name: str) -> HttpResponse:
    recipe = get_object_or_404(Recipe, name=name)
    kept, stored = recipe.files(), secrets.setters()
    context: dict[str, Any] = {
        "version": recipe.saved_at.isoformat(),
        "files": shown_files(None, kept),
    }
    context["targets"] = access.clusters_of(person(request), "operator").exclude(nodes=None)
    with suppress(Problem):  # the review says why
        service = service_of(recipe.text, stored)
        read = service.recipe
        context |= {
            "read": read,
            "as_root": as_root(service, recipe.text, stored),
            "files": shown_files(read, kept),
            "lacks_mods": any(f"{mod.folder}/run.sh" not in kept for mod in read.mods),
            "lacks_files": any(
                taken.repository and not files.under(kept, taken.path) for taken in read.files
            ),
        }
    if not recipe.approved and (last := recipe.versions.filter(approved=True).first()):
        context |= {
            "last_approved": last,
            "changes": changes(last.text, last.files(), recipe.text, kept),
        }
    return recipe_page(request, "recipes/detail.html", recipe, **context)


@action
def add(request: HttpRequest) -> HttpResponse:
    """With `cluster`, it came from that cluster's launch step, and leads back there."""
    name, text, kept = (
        tidy(request.POST.get("name", "")).strip(),
        request.POST.get("text", ""),
        None,
    )
    upload = request.FILES.get("file")
    if upload:
        if text.strip():
            raise Problem(
                "recipe.text", "There is both a file and pasted text.", "Clear one of them."
            )
        path, raw = upload.name or "", upload.read(archive.MAX_BYTES)
        if archive.is_archive(raw):
            path, bundle = archive.unpack(raw)
            text, kept = bundle.text, bundle.files
        else:
            upload.seek(0)
            text = forms.uploaded_text(upload)
        name = name or PurePath(path).stem
    if text.strip() and not name:
        raise Problem("recipe.name", "A pasted recipe needs a name.", "Type one under Name.")
    if Recipe.objects.filter(name__iexact=name).exists():
        raise Problem(
            "recipe.name",
            f"There is already a recipe named {name}.",
            "Choose another name, or edit that one.",
        )
    cluster = cluster_named(request, request.POST["cluster"]) if "cluster" in request.POST else None
    recipe = library.save_recipe(person(request), name, text, kept)
    if cluster:
        return go_to(
            request,
            f"{reverse('step', args=[cluster.name, 'launch'])}?{urlencode({'recipe': recipe.name})}",
        )
    return _saved(request, recipe)


@page
def edit(request: HttpRequest, name: str) -> HttpResponse:
    return recipe_page(request, "recipes/edit.html", get_object_or_404(Recipe, name=name))


@action
def check(request: HttpRequest, name: str) -> HttpResponse:
    """What the editor's text would run, without storing it."""
    kept = dict.fromkeys(get_object_or_404(Recipe, name=name).manifest, File(b""))
    return render(
        request,
        "recipes/checked.html",
        {"review": review(request.POST.get("text", ""), kept, secrets.names())},
    )


@action
def save(request: HttpRequest, name: str) -> HttpResponse:
    """The text of a recipe that was deleted meanwhile can still be saved."""
    opened = opened_version(request)
    if opened is None:
        get_object_or_404(Recipe, name=name)
    return _saved(
        request,
        library.save_recipe(person(request), name, request.POST.get("text", ""), based_on=opened),
    )


def opened_version(request: HttpRequest) -> int | None:
    opened = based_on(request) or ""
    return int(opened[:9]) if opened.isdecimal() else None


def _saved(request: HttpRequest, recipe: Recipe) -> HttpResponse:
    moved = (
        f" Its tokens and keys are now stored secrets: {listed(recipe.moved)}."
        if recipe.moved
        else ""
    )
    return go(request, "recipe", recipe.name, say=f"{recipe} is saved.{moved}")


@action
def approve(request: HttpRequest, name: str) -> HttpResponse:
    access.require(person(request), "admin")
    recipe = get_object_or_404(Recipe, name=name)
    if request.POST.get("version") != recipe.saved_at.isoformat():
        raise Problem(
            "recipe.changed",
            f"{name} was edited after you opened it.",
            "Reload the page and read it again.",
        )
    library.approve_recipe(person(request), recipe)
    return go(request, "recipe", name, say=f"{name} is approved.")


@action
def delete(request: HttpRequest, name: str) -> HttpResponse:
    library.delete_recipe(person(request), get_object_or_404(Recipe, name=name))
    return go(request, "recipes", say=f"{name} is deleted.")
