"""Marks each test by what its code and its fixtures name.

e2e           a Panel, a Rig or Chromium
shares_panel  a Panel, in a fixture that outlives the test
database      Django's test database without Chromium, or tests.postgres
"""

import inspect
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType

import pytest

from tests.support.harness import ROOT

PANEL = "tests.support.harness.Panel"
CHROMIUM = "tests.support.driving.open_chromium"
STARTERS = {PANEL, CHROMIUM, "tests.rig.control.Rig"}
NOT_LOOKED_INTO = STARTERS | {
    "tests.support.migrated.copy_to"
}  # they name tests.postgres, whatever the test
RIG_TESTS = ROOT / "tests" / "rig"
COSTS = {"e2e": 20, "database": 1}  # of a test with that mark, roughly


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_ours(thing: object) -> bool:
    return (inspect.isfunction(thing) or inspect.isclass(thing)) and thing.__module__.startswith(
        "tests."
    )


@cache
def _named_by(helper: object) -> tuple[object, ...]:
    """Returns the functions and classes under tests/ that one of them names."""
    found: list[object] = []
    if inspect.isclass(helper):
        found = [*helper.__bases__, *vars(helper).values()]
    elif inspect.isfunction(helper):
        names = _names_in(helper.__code__)
        found = [helper.__globals__[name] for name in names & helper.__globals__.keys()]
        modules = [
            one
            for one in found
            if isinstance(one, ModuleType) and one.__name__.startswith("tests.")
        ]
        found += [vars(module)[name] for module in modules for name in names & vars(module).keys()]
    # A decorator such as `cache` or `contextmanager` keeps the function as __wrapped__.
    unwrapped = (inspect.getattr_static(one, "__wrapped__", one) for one in found)
    return tuple(filter(_is_ours, unwrapped))


def _used_by(functions: Iterable[object]) -> set[str]:
    """Returns the full name of each function and class under tests/ that these can reach."""
    waiting, seen, names = list(functions), set(), set()
    while waiting:
        helper = waiting.pop()
        if helper not in seen:
            seen.add(helper)
            names.add(name := f"{helper.__module__}.{helper.__name__}")
            waiting += () if name in NOT_LOOKED_INTO else _named_by(helper)
    return names


def mark(item: pytest.Function) -> None:
    fixtures = [
        one
        for chain in item._fixtureinfo.name2fixturedefs.values()
        for one in chain
        if _is_ours(one.func)
    ]
    used = _used_by([inspect.unwrap(item.function), *(one.func for one in fixtures)])
    if used & STARTERS:
        item.add_marker("e2e")
    if PANEL in _used_by(one.func for one in fixtures if one.scope != "function"):
        item.add_marker("shares_panel")
    in_process = item.get_closest_marker("django_db") or "django_db_setup" in item.fixturenames
    if (in_process and CHROMIUM not in used) or any(
        name.startswith("tests.support.postgres.") for name in used
    ):
        item.add_marker("database")


def is_quick(item: pytest.Item) -> bool:
    return not item.get_closest_marker("e2e") or bool(item.get_closest_marker("smoke"))


def longest_first(items: list[pytest.Item]) -> list[pytest.Item]:
    """Returns the tests with the files that should take longest first. No file is reordered.

    The rig's files keep the cores busy, and the others often wait, so the two kinds take turns.
    """
    slow: Counter[Path] = Counter()
    for item in items:
        slow[item.path] += next(
            (cost for name, cost in COSTS.items() if item.get_closest_marker(name)), 0
        )
    files = sorted({item.path for item in items}, key=lambda path: (-slow[path], path))
    places = {}
    for on_rig in (True, False):
        places |= {
            path: n
            for n, path in enumerate(p for p in files if p.is_relative_to(RIG_TESTS) == on_rig)
        }
    return sorted(items, key=lambda item: (places[item.path], item.path))
