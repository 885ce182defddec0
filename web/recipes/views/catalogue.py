"""The catalogue's page, and its one-click ways into a cluster."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from cluster import access
from cluster.models.recipes import Recipe
from cluster.recipes.catalogue import entries
from cluster.results import Problems
from tasks.recipes import catalogue
from web.core import forms
from web.core.views import action, cluster_named, go, page, person, start_job


@page
def index(request: HttpRequest) -> HttpResponse:
    stored = {name.lower(): name for name in Recipe.objects.values_list("name", flat=True)}
    by_size = sorted(entries().values(), key=lambda entry: entry.recipe.min_nodes)
    rows = [
        {"entry": entry, "nodes": entry.recipe.min_nodes, "stored": stored.get(entry.name)}
        for entry in by_size
    ]
    return render(request, "recipes/catalogue/index.html", {"rows": rows})


@action
def add(request: HttpRequest) -> HttpResponse:
    """The recipe's own page says what it still lacks."""
    recipe, warnings = catalogue.add(person(request), request.POST.get("recipe", ""))
    unfetched = [warning for warning in warnings if warning.check != "recipe.approval"]
    if unfetched:
        raise Problems(unfetched)
    return go(request, "recipe", recipe.name, say=f"{recipe} is added.")


@action
def launch(request: HttpRequest, name: str) -> HttpResponse:
    cluster, params = cluster_named(request, name), forms.job_params("launch", request.POST)
    access.require(person(request), *params.required_role(cluster))
    recipe, warnings = catalogue.add(person(request), request.POST.get("recipe", ""))
    if warnings:
        raise Problems(warnings)
    return go(request, "job", start_job(request, cluster, params).pk, say=f"{recipe} is added.")


of_cluster = [path("launch-from-catalogue", launch, name="catalogue-launch")]
of_panel = [
    path("catalogue", index, name="catalogue"),
    path("catalogue/add", add, name="catalogue-add"),
]
