"""Entries of the audit log as a CSV or JSON file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

COLUMNS = ("id", "at", "who", "action", "cluster", "target", "before", "after", "token")
FORMATS = {"csv": "text/csv; charset=utf-8", "json": "application/json"}

# Also after a semicolon, a tab or a line break, where a spreadsheet set to another separator begins a cell.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')

Batches = Iterable[list[dict[str, Any]]]


def pieces(batches: Batches, form: str) -> Iterator[str]:
    return _csv(batches) if form == "csv" else _json(batches)


def _json(batches: Batches) -> Iterator[str]:
    yield '{"entries": ['
    for number, batch in enumerate(batches):
        yield ("," if number else "") + "\n" + ",\n".join(map(json.dumps, batch))
    yield "\n]}\n"


def _csv(batches: Batches) -> Iterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"  # without the mark, Excel does not read UTF-8
    for batch in batches:
        out = io.StringIO()
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
            [_cell(row[name]) for name in COLUMNS] for row in batch
        )
        yield out.getvalue()


def _cell(value: object) -> str:
    """An apostrophe keeps a formula as text."""
    text = (
        ""
        if value is None
        else value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )
    return _FORMULA.sub(r"\1'", text)
