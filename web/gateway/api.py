"""The API for the gateway's aliases and usage."""

from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field

from cluster.models import gateway
from tasks.gateway import aliases
from web.core.api.schemas import Answer, Body, Json

router = Router(tags=["gateway"])


class Alias(Schema):
    name: str
    model: str


class Aliases(Answer):
    aliases: dict[str, str] = Field(description="Each alias's model.")


class AliasTarget(Body):
    model: str = Field(description="A recipe, an adopted model, a served name or another alias.")


@router.get("/aliases", response=Aliases)
def list_aliases(request: HttpRequest) -> Json:
    """List the aliases of the models on your clusters, and of recipes that were never launched."""
    return {"aliases": {row.name: row.model for row in aliases.visible_to(request.user)}}


@router.put("/aliases/{path:alias}", response=Alias)
def set_alias(request: HttpRequest, alias: str, body: AliasTarget) -> gateway.Alias:
    """Make an alias, or point it to another model."""
    return aliases.point(request.user, alias, body.model)


@router.delete("/aliases/{path:alias}", response={204: None})
def remove_alias(request: HttpRequest, alias: str) -> None:
    aliases.remove(request.user, alias)
