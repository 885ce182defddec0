"""The repositories and paths that a recipe's engine will load."""

from cluster.serving.engines.base import Engine, Weights
from cluster.serving.recipe import Recipe
from cluster.serving.shell import Command


def loaded_by(recipe: Recipe, engine: Engine, command: Command, env: dict[str, str]) -> list[Weights]:
    """Returns them with the main model first."""
    extra = {one.model: Weights(one.model, one.revision) for one in recipe.extra_weights}
    named = engine.weights(command, recipe.model)
    return [*named, *(one for name, one in extra.items() if name not in {known.name for known in named})]
