"""Runs pytest on small test files, with this folder's conftest.py, to see what it marks and what it
chooses.
"""

import os
import re
import subprocess
import sys

import pytest

from tests.support import postgres
from tests.support.harness import ROOT
from tests.support.recorder.sitecustomize import shape
from tests.support.repeats import parts_of

SAMPLE = """
import pytest
from tests.support import harness

@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with harness.Panel(tmp_path_factory.mktemp("shared") / "home") as running:
        yield running

def test_plain():
    assert 1 + 1 == 2

def test_in_process(db):
    from cluster.models.nodes import Cluster
    assert not Cluster.objects.exists()

def test_first(shared):
    assert shared.api("GET", "clusters").json()["clusters"] == []

def test_reads_again(shared):
    assert shared.api("GET", "clusters").json()["clusters"] == []

def test_writes(shared):
    assert shared.api("POST", "clusters", json={"name": "a"}).is_success

def test_writes_again(shared):
    assert shared.api("POST", "clusters", json={"name": "b"}).is_success

@pytest.mark.smoke
def test_kept(tmp_path):
    assert harness.Panel(tmp_path / "home").run("--help").returncode == 0

def test_hidden(tmp_path):
    with pytest.raises(AssertionError, match="Mark it e2e"):
        getattr(harness, "Pan" + "el")(tmp_path / "home")
"""


@pytest.fixture
def passed(tmp_path):
    """Returns a function that runs the sample and gives the names of the tests that ran."""
    (tmp_path / "pytest.ini").write_text("[pytest]\nDJANGO_SETTINGS_MODULE = tests.settings\n")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_sample.py").write_text(SAMPLE)

    def run(*options, **variables):
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TESTS_", "PYTEST_"))
        }
        argv = [
            sys.executable,
            "-P",
            "-m",
            "pytest",
            "-p",
            "tests.conftest",
            "--import-mode=importlib",
            "-v",
            *options,
        ]
        env |= {"PYTHONPATH": str(ROOT), **variables}
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return set(re.findall(r"::test_(\w+) PASSED", done.stdout))

    return run


def test_a_quick_run_leaves_out_what_uses_a_panel_unless_it_is_smoke(passed):
    assert passed("--quick") == {"plain", "in_process", "kept", "hidden"}


@pytest.mark.e2e
@pytest.mark.skipif(not postgres.INSTALLED, reason="PostgreSQL is not installed")
def test_postgresql_gets_each_test_with_a_new_statement_and_those_before_it_on_its_panel(
    passed, tmp_path
):
    folder = tmp_path / "sql"
    folder.mkdir()
    assert len(passed(TESTS_SQL=str(folder))) == 8
    assert passed(TESTS_SQL=str(folder), TESTS_ON_POSTGRES="1") == {
        "in_process",
        "first",
        "reads_again",
        "writes",
    }


def test_a_lookup_counts_once_whatever_plain_conditions_stand_beside_it():
    assert (
        parts_of("SELECT a FROM t WHERE (b = %s AND c LIKE %s)")
        == parts_of("DELETE FROM t WHERE c LIKE %s")
        != []
    )
    assert parts_of("SELECT a FROM t WHERE b = %s") == []
    grouped = "SELECT a FROM t GROUP BY a"
    assert parts_of(grouped) == [grouped]


def test_statements_that_differ_only_in_their_data_are_one():
    assert shape("INSERT INTO t VALUES (%s, %s), (%s, %s)") == shape(
        "INSERT INTO t\nVALUES (%s, %s)"
    )
    assert shape("SELECT a FROM t WHERE a IN (%s, %s) LIMIT 21") == shape(
        "SELECT a FROM t WHERE a IN (%s) LIMIT 1"
    )
    assert shape("JSON_TYPE(a) IN ('null','true','false')") == shape(
        "JSON_TYPE(a) IN ('false','null','true')"
    )
    assert shape("SELECT a FROM t") != shape("SELECT b FROM t")
