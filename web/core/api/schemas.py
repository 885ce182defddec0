"""The types that the API's request bodies and answers are built from.

A stored thing is a Ninja `Schema` with explicit fields, so that a new column shows no secret.
An answer may gain keys, and never loses one.
"""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from cluster.results import Status, Verdict

T = TypeVar("T")

Json = dict[str, Any]
Name = Annotated[str, BeforeValidator(str)]  # of a related row, such as a cluster or a person
NullIfEmpty = Annotated[str | None, BeforeValidator(lambda text: text or None)]
Version = Annotated[str, Field(description="Send it as an edit's `based_on`.")]
BasedOn = Annotated[
    str | None, Field(description="The `version` that you read. If it has changed since, 409.")
]
Override = Annotated[
    str, Field(description="An admin's reason for going ahead on nodes that others hold.")
]


class Body(BaseModel):
    """A request's body. A misspelt field is refused."""

    model_config = ConfigDict(extra="forbid")


class Answer(BaseModel):
    """An answer that is worked out as JSON. It may hold more keys than are described."""

    model_config = ConfigDict(extra="allow")


class Finding(Answer):
    check: str = Field(description="A stable name, for scripts.")
    status: Status
    nodes: list[str]
    summary: str
    fix: str


class Report(Answer):
    verdict: Verdict
    results: list[Finding]


class Refusal(Answer):
    """Every answer with a status of 400 or above."""

    verdict: Literal["error"]
    results: list[Finding]


@cache
def list_of(key: str, row: type[BaseModel], paged: bool = True) -> type[Answer]:
    """Return the type of an answer that holds a list under `key`."""
    fields: dict[str, Any] = {key: (list[row], ...)}  # type: ignore[valid-type]
    if paged:
        description = "The `cursor` of the next page; null on the last."
        fields["next"] = (str | None, Field(description=description))
    return create_model(f"{key.title()}{'Page' if paged else 'List'}", __base__=Answer, **fields)


def with_fields(row: T, **fields: object) -> T:
    """Return the row with more attributes, for a schema that shows more than is stored."""
    vars(row).update(fields)
    return row
