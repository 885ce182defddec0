"""Pages the API's lists: `limit` and `cursor` go in, and the list and `next` come out.

A cursor names the last row that was given.
So rows that are added or deleted meanwhile neither repeat a row nor hide one.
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
        self,
        key: str,
        rows: QuerySet[M],
        by: str = "-pk",
        convert: Callable[[M], object] = lambda row: row,
    ) -> dict[str, Any]:
        """Return this page of the rows. `by` is a number or text field that no two rows share."""
        field = by.removeprefix("-")
        if self.cursor:
            lookup = f"{field}__gt" if by == field else f"{field}__lt"
            try:
                rows = rows.filter(**{lookup: _read_cursor(self.cursor, by)})
            except ValueError:  # text, where the field is a number
                raise _wrong_cursor() from None
        rest = list(rows.order_by(by)[: self.limit + 1])
        page = rest[: self.limit]
        cursor = _make_cursor(by, getattr(page[-1], field)) if len(rest) > self.limit else None
        return {key: [convert(row) for row in page], "next": cursor}

    def among(self, rows: Iterable[T], sort_key: Callable[[T], str]) -> tuple[list[T], str | None]:
        """Return this page of rows that are not stored, and the next cursor."""
        last = str(_read_cursor(self.cursor, "place")) if self.cursor else ""
        rest = sorted((row for row in rows if sort_key(row) > last), key=sort_key)
        page = rest[: self.limit]
        return page, _make_cursor("place", sort_key(page[-1])) if len(rest) > self.limit else None


class LongPage(Page):
    """A page of a list that a script will usually want whole."""

    limit: int = Field(MAX_LIMIT, ge=1, le=MAX_LIMIT, description="The most rows to give.")


def _make_cursor(by: str, last: int | str) -> str:
    return base64.urlsafe_b64encode(json.dumps([by, last]).encode()).decode().rstrip("=")


def _read_cursor(cursor: str, by: str) -> int | str:
    with suppress(ValueError, TypeError, RecursionError):
        order, last = json.loads(base64.urlsafe_b64decode(cursor + "=="))
        if order == by and isinstance(last, int):
            return last
        if order == by and isinstance(last, str) and b"\0" not in last.encode():
            return last
    raise _wrong_cursor()


def _wrong_cursor() -> Problem:
    fix = "Send the `next` of the page before, or none for the first page."
    return Problem("api.cursor", "This cursor is not one of this list.", fix)
