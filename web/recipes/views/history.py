"""A recipe's earlier versions."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from cluster.models.recipes import Recipe, RecipeVersion
from cluster.serving.service.review import changes
from tasks.recipes import library
from web.core.views import action, go, page, person
from web.recipes.views.recipes import recipe_page


@page
def index(request: HttpRequest, name: str) -> HttpResponse:
    recipe = get_object_or_404(Recipe, name=name)
    versions = list(recipe.versions.select_related("saved_by"))
    chosen = next(
        (row for row in versions if str(row.number) == request.GET.get("version")),
        next(iter(versions), None),
    )
    found = []
    if chosen:
        before = next((row for row in versions if row.number < chosen.number), RecipeVersion())
        found = changes(before.text, before.files(), chosen.text, chosen.files())
    return recipe_page(
        request, "recipes/history.html", recipe, versions=versions, chosen=chosen, changes=found
    )


@action
def restore(request: HttpRequest, name: str, number: int) -> HttpResponse:
    library.restore_recipe(
        person(request), get_object_or_404(RecipeVersion, recipe__name=name, number=number)
    )
    return go(request, "recipe", name, say=f"Version {number} is restored.")
