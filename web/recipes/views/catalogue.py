"""The Catalogue page, and the forms that add one of its recipes or launch it at once."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster import access
from cluster.models.nodes import Cluster
from cluster.recipes.catalogue import entries
from cluster.results import Problems
from tasks.recipes import catalogue, queries
from web.core.views import action, cluster_action, go, page
from web.jobs.forms import job_params, start_job


@page
def index(request: HttpRequest) -> HttpResponse:
    stored = queries.stored_names()
    by_size = sorted(entries().values(), key=lambda entry: entry.recipe.min_nodes)
    rows = [
        {"entry": entry, "nodes": entry.recipe.min_nodes, "stored": stored.get(entry.name)}
        for entry in by_size
    ]
    return render(request, "recipes/catalogue/index.html", {"rows": rows})


@action
def add(request: HttpRequest) -> HttpResponse:
    """Add an entry. The recipe's own page says if it still needs approval."""
    recipe, warnings = catalogue.add(request.user, request.POST.get("recipe", ""))
    unfetched = [warning for warning in warnings if warning.check != "recipe.approval"]
    if unfetched:
        raise Problems(unfetched)
    return go(request, "recipe", recipe.name, say=f"{recipe} is added.")


@cluster_action
def launch(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    params = job_params("launch", request.POST)
    access.require(request.user, *params.required_role(cluster))
    recipe, warnings = catalogue.add(request.user, request.POST.get("recipe", ""))
    if warnings:
        raise Problems(warnings)
    return go(request, "job", start_job(request, cluster, params).pk, say=f"{recipe} is added.")
