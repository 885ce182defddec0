"""Chooses the tests to repeat on PostgreSQL, so that every statement sent to SQLite is sent there too.

Two runs share the folder named in TESTS_SQL. The first, on SQLite, records the statements of each test.
The second keeps each test marked `database`, and each other test that sent a statement which no kept test sent.
"""

import json
import os
from pathlib import Path

import pytest

from tests.recorder import sitecustomize


class Recording:
    """A pytest plugin for the first run."""

    def __init__(self, folder: Path) -> None:
        self.log, self.results = folder / f"{os.getpid()}.sql", folder / f"{os.getpid()}.jsonl"
        self.log.touch()
        self.read_up_to = 0
        paths = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH", "")]
        os.environ.update(TESTS_SQL_LOG=str(self.log), PYTHONPATH=os.pathsep.join(filter(None, paths)))
        sitecustomize.record()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        sitecustomize.seen.clear()
        with self.log.open("rb") as log:
            log.seek(self.read_up_to)
            whole_lines = b"".join(log.read().rpartition(b"\n")[:2])
        self.read_up_to += len(whole_lines)
        if whole_lines:
            with self.results.open("a") as results:
                print(json.dumps([nodeid, sorted(set(whole_lines.decode().splitlines()))]), file=results)


def recorded(folder: Path) -> dict[str, set[str]]:
    """Returns the statements by test. A panel that serves several tests names a statement only for the first."""
    lines = (line for file in folder.glob("*.jsonl") for line in file.read_text().splitlines())
    return {test: set(statements) for test, statements in map(json.loads, lines)}


def choose(items: list[pytest.Item], statements: dict[str, set[str]]) -> set[pytest.Item]:
    chosen: set[pytest.Item] = set()
    sent: set[str] = set()

    def keep(item: pytest.Item) -> None:
        # Tests that share a panel may rely on what the earlier ones left in it.
        earlier = (one for one in items[: items.index(item)] if one.path == item.path and _shares_a_panel(one))
        for one in (*(earlier if _shares_a_panel(item) else ()), item):
            chosen.add(one)
            sent.update(statements.get(one.nodeid, ()))

    for item in items:
        if item.get_closest_marker("database"):
            keep(item)
    # A browser costs the most, so its tests come last.
    for item in sorted(items, key=lambda item: item.path.parent.name == "browser"):
        if statements.get(item.nodeid, set()) - sent:
            keep(item)
    return chosen


def _shares_a_panel(item: pytest.Item) -> bool:
    return bool(item.get_closest_marker("shares_panel"))
