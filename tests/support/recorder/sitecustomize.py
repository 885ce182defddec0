"""Appends each new SQL statement of this process to the file named in TESTS_SQL_LOG.

tests/support/repeats.py reads it.

Python imports this module at start-up when its folder is on PYTHONPATH.
"""

import os
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

seen: set[str] = set()


@cache
def shape(sql: str) -> str:
    """Returns the statement on one line, without what varies with its data: numbers and the lengths
    of lists.
    """
    sql = re.sub(r"%s(, %s)+", "%s", re.sub(r"\d+", "0", " ".join(sql.split())))
    sql = re.sub(
        r"IN \((,?'(true|false|null)')+\)", "IN (%s)", sql
    )  # Django's order of these differs by process
    return re.sub(r"(, \(%s\))+", "", sql)


def _note(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
    if sql not in seen:
        seen.add(sql)
        with open(
            os.environ["TESTS_SQL_LOG"], "a"
        ) as log:  # at once, since a test may kill the process
            log.write(f"{shape(sql)}\n")
    return execute(sql, *rest)


def _watch(connection: Any, **_: Any) -> None:
    if _note not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _note)


def record() -> None:
    from django.db.backends.signals import connection_created

    connection_created.connect(_watch)


class _OnImport:
    """Starts recording when Django loads its SQLite backend. Most commands never import Django."""

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "django.db.backends.sqlite3.base":
            record()


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _OnImport())
