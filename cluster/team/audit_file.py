"""Exports entries of the audit log as CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

COLUMNS = ("id", "at", "who", "action", "cluster", "target", "before", "after", "token")
FORMATS = {"csv": "text/csv; charset=utf-8", "json": "application/json"}

# The start of a formula. A spreadsheet that is set to another separator also begins a cell after
# a semicolon, a tab or a line break.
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
    """Return a value as text, with an apostrophe before anything that could run as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", text)
