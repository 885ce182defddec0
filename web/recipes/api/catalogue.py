"""The catalogue, and which recipes a cluster can run."""

from django.http import HttpRequest
from ninja import Query, Router

from cluster import access
from cluster.models.recipes import Recipe
from cluster.recipes.catalogue import Entry, entries
from cluster.serving.fit import groups
from cluster.serving.fit.assess import STATES
from tasks.recipes import catalogue
from tasks.serving import fit
from web.core.api import answers, lookup, shapes
from web.core.api.errors import Missing
from web.core.api.paging import LongPage
from web.core.api.shapes import Json

router = Router(tags=["catalogue"])

SHOWN = {
    *(
        "description",
        "model",
        "engine",
        "container",
        "min_nodes",
        "layouts",
        "memory_floor_gib",
        "geometry",
    ),
    *("source", "files", "supply", "extra_weights"),
}


@router.get(
    "/catalogue", response=answers.list_of("catalogue", answers.CatalogueEntry, paged=False)
)
def list_catalogue(request: HttpRequest) -> Json:
    access.require(request.user, "viewer")
    stored = _stored_names()
    return {"catalogue": [_shape(entry, stored) for entry in entries().values()]}


@router.get("/catalogue/{entry}", response=answers.CatalogueEntry)
def get_catalogue_entry(request: HttpRequest, entry: str) -> Json:
    access.require(request.user, "viewer")
    found = _named(entry)
    return _shape(found, _stored_names()) | {"text": found.text}


@router.post("/catalogue/{entry}/add", response=answers.Recipe)
def add_catalogue_entry(request: HttpRequest, entry: str) -> Json:
    recipe, warnings = catalogue.add(request.user, _named(entry).name)
    return shapes.recipe(recipe) | {"results": [warning.to_json() for warning in warnings]}


@router.get("/clusters/{cluster}/recipes")
def list_fitting_recipes(request: HttpRequest, cluster: str, page: Query[LongPage]) -> Json:
    """Whether each stored recipe and catalogue entry can run on this cluster, and if not, why."""
    row = lookup.cluster(request, cluster)
    splits = [
        {"summary": groups.described(split), "groups": [list(group.nodes) for group in split]}
        for split in groups.splits(row.wiring())
    ]
    states = [*STATES.values()]
    found, following = page.among(
        fit.rows(row), lambda one: f"{not one.stored:d}{states.index(one.fit.state)}{one.name}"
    )
    return {"recipes": [one.to_json() for one in found], "next": following, "splits": splits}


def _named(name: str) -> Entry:
    try:
        return catalogue.entry_named(name)
    except catalogue.NoEntry as absent:
        raise Missing(absent.result.check, absent.result.summary, absent.result.fix) from None


def _stored_names() -> set[str]:
    return {name.lower() for name in Recipe.objects.values_list("name", flat=True)}


def _shape(entry: Entry, stored: set[str]) -> Json:
    return {
        "name": entry.name,
        "stored": entry.name.lower() in stored,
        **entry.recipe.model_dump(mode="json", include=SHOWN),
        "transports": list(entry.recipe.transports),
        "speeds": [
            speed.model_dump() | {"run_by_patchbay": False} for speed in entry.recipe.speeds
        ],
    }
