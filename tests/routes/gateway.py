"""Aliases, usage and the Connect page. `/v1` is not Django's, and has tests of its own."""

from cluster.models.gateway import Alias
from cluster.models.recipes import Recipe
from tests.routes import Route

DEFAULT = {"alias": "default"}

ROUTES = [
    Route("GET /api/v1/aliases", "account"),
    # Of a recipe that no cluster has launched.
    Route("PUT /api/v1/aliases/<alias>", "some-operator", {"model": "spare"}, at=DEFAULT),
    Route("DELETE /api/v1/aliases/<alias>", "some-operator", at=DEFAULT),
]


def furnish(cluster):
    Recipe.objects.create(name="spare", text="model: a/b\ncontainer: c\n")
    Alias.objects.create(name="default", model="spare")
    Alias.objects.create(name="hostile", model=cluster.description[:100])
