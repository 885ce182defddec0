"""Aliases, usage and the Connect page. `/v1` is not Django's, and has tests of its own."""

from django.utils import timezone

from cluster.models.gateway import Alias, Usage
from cluster.models.recipes import Recipe
from tests.routes import Route

DEFAULT = {"alias": "default"}

ROUTES = [
    Route("GET /connect", "account"),
    Route("GET /connect/certificate", "account"),
    Route("GET /api/v1/gateway", "account"),
    Route("GET /usage", "account"),
    Route("GET /usage/export", "account"),
    Route("GET /api/v1/usage", "account"),
    Route("GET /api/v1/usage/export", "account"),
    Route("GET /api/v1/aliases", "account"),
    # Of a recipe that no cluster has launched.
    Route("PUT /api/v1/aliases/<alias>", "some-operator", {"model": "spare"}, at=DEFAULT),
    Route("DELETE /api/v1/aliases/<alias>", "some-operator", at=DEFAULT),
    Route("POST /connect/set-alias", "some-operator", {"name": "default", "model": "spare"}),
    Route("POST /connect/remove-alias", "some-operator", {"name": "default"}),
]


def furnish(cluster):
    Recipe.objects.create(name="spare", text="model: a/b\ncontainer: c\n")
    Alias.objects.create(name="default", model="spare")
    Alias.objects.create(name="hostile", model=cluster.description[:100])
    names = dict.fromkeys(("person", "token", "model"), cluster.description[:100])
    Usage.objects.create(day=timezone.now(), token_id=901, cluster=cluster, requests=1, **names)
