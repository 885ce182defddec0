"""The one way in which lists are paged: `limit` and `cursor` in, the list and `next` out.

A cursor names the last row that was given, so rows added or deleted meanwhile neither repeat a row nor hide one.
"""

import base64
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, Field

from cluster.results import Problem

M = TypeVar("M", bound=Model)
T = TypeVar("T")

DEFAULT_LIMIT = 50
MAX_LIMIT = 500


class Page(BaseModel):
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT, description="The most rows to give.")
    cursor: str = Field("", max_length=2000, description="The `next` of the page before.")

    def of(
        self, key: str, rows: QuerySet[M], shape: Callable[[M], Any], by: str = "-pk"
    ) -> dict[str, Any]:
        found, following = self.cut(rows, by)
        return {key: [shape(row) for row in found], "next": following}

    def cut(self, rows: QuerySet[M], by: str = "-pk") -> tuple[list[M], str | None]:
        """`by` is a number or text field of the row itself, which no two of `rows` share."""
        field = by.removeprefix("-")
        if self.cursor:
            try:
                rows = rows.filter(
                    **{f"{field}__{'gt' if by == field else 'lt'}": _read(self.cursor, by)}
                )
            except ValueError:  # text, where the field is a number
                raise _foreign() from None
        found = list(rows.order_by(by)[: self.limit + 1])
        if len(found) <= self.limit:
            return found, None
        return found[:-1], _written(by, getattr(found[-2], field))

    def among(self, rows: Iterable[T], place: Callable[[T], str]) -> tuple[list[T], str | None]:
        """As `cut`, for rows that are worked out and not stored. They are sorted by `place`."""
        last = str(_read(self.cursor, "place")) if self.cursor else ""
        found = sorted((row for row in rows if place(row) > last), key=place)
        more = len(found) > self.limit
        return found[: self.limit], (
            _written("place", place(found[self.limit - 1])) if more else None
        )


class LongPage(Page):
    """For a list that a script will usually want whole."""

    limit: int = Field(MAX_LIMIT, ge=1, le=MAX_LIMIT, description="The most rows to give.")


def _written(by: str, last: int | str) -> str:
    return base64.urlsafe_b64encode(json.dumps([by, last]).encode()).decode().rstrip("=")


def _read(cursor: str, by: str) -> int | str:
    with suppress(ValueError, TypeError, RecursionError):
        order, last = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if order == by and (
            isinstance(last, int) or (isinstance(last, str) and b"\0" not in last.encode())
        ):
            return last
    raise _foreign()


def _foreign() -> Problem:
    fix = "Send the `next` of the page before, or none for the first page."
    return Problem("api.cursor", "This cursor is not one of this list.", fix)
