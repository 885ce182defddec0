"""Lists the models that a person may use at the gateway, each with its names and its state."""

from typing import NamedTuple

from cluster import access
from cluster.gateway.offers import Offer, State
from tasks.gateway.table import read_models


class Model(NamedTuple):
    name: str
    other_names: list[str]  # aliases first
    state: State
    cause: str
    context: int | None


def models_for(user: access.Person) -> list[Model]:
    access.require(user, "viewer")
    clusters = set(access.clusters_of(user, "user").values_list("pk", flat=True))
    names = read_models().all_names(clusters)
    recipes = (offer for offer in names if offer.id.casefold() == offer.copy.name.casefold())
    models = [_model(recipe, names) for recipe in recipes]
    return sorted(models, key=lambda model: (model.state != "ready", model.name.casefold()))


def _model(recipe: Offer, names: list[Offer]) -> Model:
    copy = recipe.copy
    others = [each.id for each in names if each.copy.name == copy.name and each is not recipe]
    lengths = (entry["max_model_len"] for entry in copy.served if entry.get("max_model_len"))
    return Model(copy.name, others, copy.state, copy.cause, min(lengths, default=None))
