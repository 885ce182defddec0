"""The manual's links lead somewhere, its commands and paths exist, and its examples work."""

import re
import shlex
from typing import get_args

import pytest

from cluster.recipes import fields
from cluster.serving import engines, transports
from cluster.validation.checks.host import resources
from tests.serving.planning.test_engines import KEY, planned
from tests.support.commands import parse
from tests.support.harness import ROOT
from tests.validation.checks.host.hosts import evidence_of, unit

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("tests/**/README.md")),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


@each_page
def test_the_paths_that_it_names_exist(page):
    named = re.findall(
        r"`((?:cluster|tasks|web|tests|scripts)/[a-z_/.-]*)`", page.read_text("utf-8")
    )
    examples = ("cluster/serving/engines/acme.py", "cluster/serving/transports/tcp.py")
    assert [path for path in named if not (ROOT / path).exists() and path not in examples] == []


@each_page
def test_its_commands_are_understood(page):
    """Those on a line of their own. One with brackets is a synopsis."""
    for line in re.findall(r"(?m)^(?: {4})?(?:\$ )?patchbay ([^\[\n]*)$", page.read_text("utf-8")):
        for command in line.split(" > ")[0].split(" && patchbay "):
            parse(*shlex.split(command, comments=True))


def example(heading, names):
    section = (ROOT / "docs/extending.md").read_text("utf-8").split(f"\n## {heading}\n")[1]
    exec(section.split("```python")[1].split("```")[0], names)
    return names


@pytest.mark.parametrize(("value", "status"), [("60", "pass"), ("100", "warn"), ("?", "unknown")])
def test_the_example_of_a_check(value, status):
    check = example("A check", dict(vars(resources)))["swappiness"]
    evidence = evidence_of(unit("a", files={"/proc/sys/vm/swappiness": value}))
    assert [result.status for result in check.results(evidence)] == [status]


def test_the_example_of_an_engine(monkeypatch):
    monkeypatch.setattr(engines, "ENGINES", (*engines.ENGINES, example("An engine", {})["ENGINE"]))
    for number, rank in enumerate(planned(runtime="acme").ranks):
        assert re.fullmatch(
            rf"acme-serve --model a/b .*--ranks 2 .*:26000 --rank {number}", " ".join(rank.argv)
        )
        assert rank.env["ACME_API_KEY"] == KEY


def test_the_example_of_a_transport(monkeypatch):
    monkeypatch.setitem(transports.TRANSPORTS, "tcp", example("A transport", {})["TRANSPORT"])
    assert [rank.env["NCCL_NET"] for rank in planned(overrides={"transport": "tcp"}).ranks] == [
        "Socket",
        "Socket",
    ]


def test_a_recipe_can_name_every_transport():
    assert set(get_args(fields.TransportName)) == set(transports.TRANSPORTS)
