"""Exports entries of the audit log as CSV or JSON."""

from collections.abc import Iterator

from cluster import export

COLUMNS = ("id", "at", "who", "action", "cluster", "target", "before", "after", "token")


def pieces(batches: export.Batches, form: str) -> Iterator[str]:
    return export.pieces("entries", COLUMNS, batches, form)
