"""Exports rows as JSON, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cluster.results import Problem

FORMATS = {"csv": "text/csv; charset=utf-8", "json": "application/json"}

# The start of a formula. A spreadsheet that is set to another separator also begins a cell after
# a semicolon, a tab or a line break.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')

Batches = Iterable[list[dict[str, Any]]]


def format_of(file_name: str, check: str) -> str:
    """Return the format that a file's ending stands for, or raise a problem with this check."""
    for form in FORMATS:
        if file_name.lower().endswith(f".{form}"):
            return form
    summary = f"{file_name} does not end in .csv or .json."
    raise Problem(check, summary, "Its ending chooses the format.")


def pieces(name: str, columns: Sequence[str], batches: Batches, form: str) -> Iterator[str]:
    """Return the file, a batch at a time. In JSON, the rows are listed under `name`."""
    return _csv(columns, batches) if form == "csv" else _json(name, batches)


def _json(name: str, batches: Batches) -> Iterator[str]:
    yield f'{{"{name}": ['
    for number, batch in enumerate(batches):
        yield ("," if number else "") + "\n" + ",\n".join(map(json.dumps, batch))
    yield "\n]}\n"


def _csv(columns: Sequence[str], batches: Batches) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # without the mark, Excel does not read UTF-8
    for batch in batches:
        out = io.StringIO()
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(
            [_cell(row[name]) for name in columns] for row in batch
        )
        yield out.getvalue()


def _cell(value: object) -> str:
    """Return a value as text, with an apostrophe before anything that could run as a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", text)
