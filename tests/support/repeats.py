"""Chooses the tests to repeat on PostgreSQL, so that all SQL which may behave differently there is
sent.

Two runs share the folder named in TESTS_SQL. The first, on SQLite, records the statements of each
test. The second keeps each test marked `database`, and then the quickest others that send the rest
of that SQL.
"""

import json
import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.recorder import sitecustomize

# PostgreSQL is stricter about the types that an insert gives, and about the columns of a group.
MAY_DIFFER_AS_A_WHOLE = re.compile(r"^INSERT|GROUP BY|DISTINCT")
# Django writes these for each database apart.
MAY_DIFFER = re.compile(
    r"JSON_| LIKE |NULLS |\b(CAST|CASE|COALESCE|SUM|MAX|MIN|AVG|django_\w+(?=\())\b"
)


class Recorded(NamedTuple):
    statements: frozenset[str] = frozenset()
    seconds: float = 0


class Recording:
    """A pytest plugin for the first run."""

    def __init__(self, folder: Path, only_reports: bool) -> None:
        self.only_reports = only_reports  # as xdist's controller does
        self.log, self.results = folder / f"{os.getpid()}.sql", folder / f"{os.getpid()}.jsonl"
        self.log.touch()
        self.read_up_to, self.seconds = 0, 0.0
        paths = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH", "")]
        os.environ.update(
            TESTS_SQL_LOG=str(self.log), PYTHONPATH=os.pathsep.join(filter(None, paths))
        )
        sitecustomize.record()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.seconds += report.duration

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        sitecustomize.seen.clear()
        with self.log.open("rb") as log:
            log.seek(self.read_up_to)
            whole_lines = b"".join(log.read().rpartition(b"\n")[:2])
        self.read_up_to += len(whole_lines)
        if not self.only_reports:
            with self.results.open("a") as results:
                statements = sorted(set(whole_lines.decode().splitlines()))
                print(json.dumps([nodeid, statements, self.seconds]), file=results)
        self.seconds = 0


def recorded(folder: Path) -> dict[str, Recorded]:
    """Returns what each test sent that may differ.

    A shared panel names a statement only for its first test.
    """
    lines = (line for file in folder.glob("*.jsonl") for line in file.read_text().splitlines())
    rows = map(json.loads, lines)
    return {
        test: Recorded(frozenset(chain(*map(parts_of, sent))), seconds)
        for test, sent, seconds in rows
    }


def parts_of(statement: str) -> list[str]:
    """Returns the conditions and column lists that may differ, or the statement if it may differ as
    a whole.
    """
    if MAY_DIFFER_AS_A_WHOLE.search(statement):
        return [statement]
    parts = re.split(r" (?:FROM|WHERE|AND|OR|ORDER BY|LIMIT) ", statement)
    return [part.strip("()") for part in parts if MAY_DIFFER.search(part)]


def choose(items: list[pytest.Item], records: dict[str, Recorded]) -> set[pytest.Item]:
    record = {item: records.get(item.nodeid, Recorded()) for item in items}
    chosen = {
        one
        for item in items
        if item.get_closest_marker("database")
        for one in _with_earlier(item, items)
    }
    groups = [
        _with_earlier(item, items)
        for item in items
        if item not in chosen and record[item].statements
    ]

    def statements(group: Iterable[pytest.Item]) -> set[str]:
        return set().union(*(record[item].statements for item in group))

    def gain_a_second(group: list[pytest.Item]) -> float:
        seconds = sum(record[item].seconds for item in group if item not in chosen)
        return len(statements(group) & unsent) / max(seconds, 0.01)

    unsent = statements(items) - statements(chosen)
    while unsent:
        best = max(groups, key=gain_a_second)
        chosen.update(best)
        unsent -= statements(best)
    return chosen


def _with_earlier(item: pytest.Item, items: list[pytest.Item]) -> list[pytest.Item]:
    """Returns the test, after those on whose leavings in a shared panel it may rely."""
    earlier = items[: items.index(item)] if _shares_a_panel(item) else []
    return [*(one for one in earlier if one.path == item.path and _shares_a_panel(one)), item]


def _shares_a_panel(item: pytest.Item) -> bool:
    return bool(item.get_closest_marker("shares_panel"))
