import gc
import os
from pathlib import Path

import pytest
from django.db import connection
from hypothesis import settings

from tasks.demo.lab import Lab
from tests.support import migrated, postgres, repeats, tiers
from tests.support.harness import ROOT, Panel
from tests.support.tiers import RIG_TESTS

SQL_FOLDER = os.environ.get("TESTS_SQL")

pytest_plugins = ["tests.support.fixtures", "tests.support.browser_fixtures"]

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    parser.addoption(
        "--rig", action="store_true", help="also run tests/rig, which needs Linux and root"
    )
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a skipped test, unless it only lacks ../shared",
    )
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave e2e tests out, unless a path, -k or -m chooses tests",
    )


def pytest_configure(config):
    gc.set_threshold(
        20_000
    )  # collecting as often as the default does takes 7% of the tests' own time
    if SQL_FOLDER and not postgres.EVERYWHERE:
        only_reports = bool(config.getoption("numprocesses", None)) and not hasattr(
            config, "workerinput"
        )
        config.pluginmanager.register(repeats.Recording(Path(SQL_FOLDER), only_reports))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        tiers.mark(item)
    yield  # -m and -k choose, and pytest-django sorts
    named = (
        config.args_source == pytest.Config.ArgsSource.ARGS
        or config.option.keyword
        or config.option.markexpr
    )
    if config.option.quick and not named:
        _keep(config, items, set(filter(tiers.is_quick, items)))
    if SQL_FOLDER and postgres.EVERYWHERE:
        _keep(config, items, repeats.choose(items, repeats.recorded(Path(SQL_FOLDER))))
    items[:] = tiers.longest_first(items)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that was imported


def _keep(config, items, kept):
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    Panel.allowed = bool(item.get_closest_marker("e2e"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        file, _, reason = report.longrepr
        if (ROOT.parent / "shared").exists() or "shared" not in Path(file).read_text():
            report.outcome, report.longrepr = "failed", f"Nothing may be skipped here. {reason}"
    return report


def pytest_ignore_collect(collection_path, config):
    return (
        True
        if collection_path.is_relative_to(RIG_TESTS) and not config.getoption("--rig")
        else None
    )


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """Has Django's test database start as a copy of the migrated one."""
    migrated.copy_to(connection.settings_dict["TEST"]["NAME"])
    return True


@pytest.fixture
def panel(tmp_path):
    """A running panel with no clusters, in embedded mode."""
    with Panel(tmp_path / "home") as running:
        yield running
        print(running.output)


@pytest.fixture
def lab(tmp_path):
    """An empty room for simulated units, which hurry through reboots and bandwidth tests."""
    with Lab(tmp_path / "lab", pace=0.2) as room:
        yield room
