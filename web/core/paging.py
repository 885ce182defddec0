"""Splits a list that may be very long into numbered pages."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

from web.core.forms import whole_number

PAGE_SIZE = 30
# Rows are counted this many at a time, as the reader goes on. To count all would get slower daily.
COUNTED = 1000


class _Pages(Paginator):  # type: ignore[type-arg]
    def __init__(self, rows: QuerySet[Any], most: int) -> None:
        super().__init__(rows, PAGE_SIZE)
        self._rows, self._most = rows, most

    @cached_property
    def count(self) -> int:
        return self._rows.order_by().values("pk")[: self._most].count()

    @property
    def total(self) -> str:
        return f"{self.count:,}{' or more' if self.count == self._most else ''}"


def page_of(rows: QuerySet[Any], number: str) -> "Page[Any]":
    """Return that page: the first if `number` is no number, and the last if it is too high."""
    wanted = whole_number(number) or 1
    batches = (wanted - 1) * PAGE_SIZE // COUNTED + 1
    return _Pages(rows, batches * COUNTED + PAGE_SIZE).get_page(wanted)
