"""Numbered pages of a list that may be very long."""

from functools import cached_property
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

PAGE_SIZE = 30
COUNTED = (
    1000  # rows at a time, as the reader goes on. To count them all would take longer every day
)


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
    """The first page if `number` is none, and the last if it is too high."""
    wanted = max(1, int(number)) if number.isdecimal() and len(number) < 10 else 1
    return _Pages(rows, ((wanted - 1) * PAGE_SIZE // COUNTED + 1) * COUNTED + PAGE_SIZE).get_page(
        wanted
    )
