"""Lists the models that a person may use at the gateway, each with its names and its state."""

from typing import Literal, NamedTuple

from cluster import access
from cluster.gateway.offers import Offer, State
from cluster.models.serving import Deployment
from tasks.gateway.table import read_models

# The gateway still tries a model of which the watcher is unsure, but no page calls that one ready.
Condition = Literal[State, "unknown"]


class Model(NamedTuple):
    name: str
    other_names: list[str]  # aliases first
    state: Condition
    cause: str
    context: int | None


def models_for(user: access.Person) -> list[Model]:
    access.require(user, "viewer")
    clusters = set(access.clusters_of(user, "user").values_list("pk", flat=True))
    names = read_models().all_names(clusters)
    running = Deployment.objects.filter(cluster__in=clusters, state=Deployment.State.READY)
    serving = {
        each.recipe for each in running.select_related("health") if each.condition == "ready"
    }
    recipes = (offer for offer in names if offer.id.casefold() == offer.copy.name.casefold())
    models = [_model(recipe, names, serving) for recipe in recipes]
    return sorted(models, key=lambda model: (model.state != "ready", model.name.casefold()))


def _model(recipe: Offer, names: list[Offer], serving: set[str]) -> Model:
    copy = recipe.copy
    others = [each.id for each in names if each.copy.name == copy.name and each is not recipe]
    lengths = (entry["max_model_len"] for entry in copy.served if entry.get("max_model_len"))
    model = Model(copy.name, others, copy.state, copy.cause, min(lengths, default=None))
    if copy.state == "ready" and copy.name not in serving:
        cause = f"{copy.name} has not been seen to answer lately. Requests are still sent to it."
        return model._replace(state="unknown", cause=cause)
    return model
