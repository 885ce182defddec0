"""The API for the catalogue, and for which recipes a cluster can run."""

from collections.abc import Container

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from cluster import access
from cluster.models import recipes
from cluster.recipes.catalogue import Entry, entries
from cluster.serving.engines import engine_of
from cluster.serving.fit import groups
from tasks.recipes import catalogue, queries
from tasks.serving import fit
from web.core.api import lookup
from web.core.api.paging import LongPage
from web.core.api.schemas import Answer, Finding, Json, list_of, with_fields
from web.recipes.api.recipes import Recipe

router = Router(tags=["recipes"])

SHOWN = {
    *("description", "model", "container", "min_nodes", "layouts", "memory_floor_gib"),
    *("geometry", "source", "files", "supply", "extra_weights"),
}


class CatalogueEntry(Answer):
    name: str
    stored: bool = Field(description="Whether a recipe has its name.")
    description: str
    model: str
    min_nodes: int
    transports: list[str]
    speeds: list[Json] = Field(description="As others published them.")


class AddedRecipe(Recipe):
    results: list[Finding] = Field(description="Warnings.")


@router.get("/catalogue", response=list_of("catalogue", CatalogueEntry, paged=False))
def list_catalogue(request: HttpRequest) -> Json:
    access.require(request.user, "viewer")
    stored = queries.stored_names()
    return {"catalogue": [_describe(entry, stored) for entry in entries().values()]}


@router.get("/catalogue/{entry}", response=CatalogueEntry)
def get_catalogue_entry(request: HttpRequest, entry: str) -> Json:
    access.require(request.user, "viewer")
    found = catalogue.entry_named(entry)
    return _describe(found, queries.stored_names()) | {"text": found.text}


@router.post("/catalogue/{entry}/add", response=AddedRecipe)
def add_catalogue_entry(request: HttpRequest, entry: str) -> recipes.Recipe:
    recipe, warnings = catalogue.add(request.user, catalogue.entry_named(entry).name)
    return with_fields(recipe, results=[warning.to_json() for warning in warnings])


@router.get("/clusters/{cluster}/recipes")
def list_fitting_recipes(request: HttpRequest, cluster: str, page: Query[LongPage]) -> Json:
    """Say whether each recipe and catalogue entry can run on this cluster, and if not, why."""
    row = lookup.cluster(request, cluster)
    splits = [
        {"summary": groups.described(split), "groups": [list(group.nodes) for group in split]}
        for split in groups.splits(row.wiring())
    ]
    found, following = page.among(
        fit.rows(row),
        lambda recipe: f"{not recipe.stored:d}{recipe.fit.order}{recipe.name}",
    )
    return {"recipes": [recipe.to_json() for recipe in found], "next": following, "splits": splits}


def _describe(entry: Entry, stored: Container[str]) -> Json:
    return {
        "name": entry.name,
        "stored": entry.name.lower() in stored,
        **entry.recipe.model_dump(mode="json", include=SHOWN),
        "engine": engine_of(entry.recipe).name,
        "transports": list(entry.recipe.transports),
        "speeds": [
            speed.model_dump() | {"run_by_patchbay": False} for speed in entry.recipe.speeds
        ],
    }
