"""The API for the gateway's address, aliases and usage."""

from typing import Literal

from django.http import HttpRequest, HttpResponseBase
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from cluster.gateway.usage import DEFAULT_DAYS
from cluster.models import gateway
from tasks.gateway import aliases, offered, usage
from web.core.api.paging import LongPage
from web.core.api.schemas import Answer, Body, Json, list_of
from web.gateway import address
from web.gateway.views import usage_file

router = Router(tags=["gateway"])


class Alias(Schema):
    name: str
    model: str


class Aliases(Answer):
    aliases: dict[str, str] = Field(description="Each alias's model.")


class AliasTarget(Body):
    model: str = Field(description="A recipe, an adopted model, a served name or another alias.")


class OfferedModel(Answer):
    name: str = Field(description="Its recipe's name, or an adopted model's.")
    other_names: list[str] = Field(description="Its aliases, and the names that its engine serves.")
    state: offered.Condition
    cause: str = Field(description="Why it does not answer.")
    context: int | None = Field(description="The most tokens in a request, if its engine says.")


class GatewayDetails(Answer):
    url: str = Field(description="The base URL, which ends in /v1.")
    certificate: str | None = Field(description="In PEM, if the panel has made its own.")
    models: list[OfferedModel] = Field(description="Those that you may use.")


class UsageRow(Answer):
    person: str
    token: str = Field(description="The name of the key or token.")
    model: str
    requests: int
    prompt_tokens: int
    completion_tokens: int


class UsagePeriod(BaseModel):
    days: int = Field(DEFAULT_DAYS, description="Days of UTC, up to and including today.")


class UsageSearch(UsagePeriod, LongPage):
    pass


class UsageExport(UsagePeriod):
    format: Literal["csv", "json"] = "csv"


@router.get("/gateway", response=GatewayDetails)
def get_gateway(request: HttpRequest) -> Json:
    """Return what a program needs to call the gateway, apart from a key."""
    certificate = address.own_certificate(request)
    return {
        "url": f"{address.origin(request)}/v1",
        "certificate": certificate and certificate.pem,
        "models": [model._asdict() for model in offered.models_for(request.user)],
    }


@router.get("/usage", response=list_of("usage", UsageRow))
def list_usage(request: HttpRequest, only: Query[UsageSearch]) -> Json:
    """List usage by person, key and model: your own, and that of clusters that you administer."""
    by = ("person", "token", "model")
    rows = usage.totals(request.user, usage.last_days(only.days), *by)
    page, cursor = only.among(rows, lambda row: "\t".join(row[field] for field in by))
    return {"usage": page, "next": cursor}


@router.get("/usage/export")
def export_usage(request: HttpRequest, only: Query[UsageExport]) -> HttpResponseBase:
    """Download the same usage as one file, with a row for each day and cluster."""
    return usage_file(request, only.days, only.format)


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
