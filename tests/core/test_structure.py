"""The rules of the source's layout that `lint-imports` cannot state."""

import ast
import re
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support.harness import ROOT
from web.features import FEATURES

SOURCE = ("cluster", "tasks", "web")
FULL_FOLDER = 16  # modules, besides __init__.py
SHARED = {
    "cluster": {"migrations", "models", "postgres"},
    "tasks": {"agent", "demo", "health", "notifications", "remote", "store"},
    "web": {"core", "static"},
    "templates": {"core"},
    "tests": {"agent", "core", "demo", "remote", "store", "support"}
    | {"fuzz", "replays", "rig", "routes", "security", "speed"},
}


def modules(folder):
    return [path for path in folder.glob("*.py") if path.name != "__init__.py"]


def folders():
    packages = (path.parent for top in SOURCE for path in (ROOT / top).rglob("__init__.py"))
    return [folder for folder in packages if folder.name != "migrations"]


@pytest.mark.parametrize("top", SHARED)
def test_each_folder_is_a_feature_or_is_shared(top):
    files = (path for path in (ROOT / top).glob("*/**/*") if path.suffix in (".py", ".html"))
    names = {path.relative_to(ROOT / top).parts[0] for path in files}
    assert names - set(FEATURES) - SHARED[top] == set()


def test_no_folder_is_overfull():
    assert [folder for folder in folders() if len(modules(folder)) > FULL_FOLDER] == []


def test_every_module_says_what_it_does():
    paths = (path for folder in folders() for path in modules(folder))
    assert [path for path in paths if not ast.get_docstring(ast.parse(path.read_text()))] == []


def test_no_modules_import_each_other_in_a_circle():
    """It includes the kinds of job, which `lint-imports` lets import any feature."""
    graph = grimp.build_graph(*SOURCE, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_no_query_is_written_in_web():
    """The exceptions page or look up a row in whatever query they are given."""
    query = re.compile(
        r"\.objects\b|(?<!register)\.(filter|exclude|order_by|select_related|prefetch_related"
        r"|annotate|values_list|only|defer)\("
    )
    paths = [path for path in (ROOT / "web").rglob("*.py") if query.search(path.read_text())]
    assert sorted(str(path.relative_to(ROOT)) for path in paths) == [
        "web/core/api/lookup.py",
        "web/core/api/paging.py",
        "web/core/paging.py",
    ]
