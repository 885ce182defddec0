"""The manual's links lead somewhere, its commands and paths exist, and its examples work."""

import re
import shlex
from typing import get_args

import pytest
from ninja import Router

from cluster.models.jobs import Worker
from cluster.models.nodes import Cluster
from cluster.recipes import fields
from cluster.serving import engines, transports
from cluster.validation.checks.host import resources
from tasks.jobs import registry, runner
from tests.serving.planning.test_engines import KEY, planned
from tests.support.commands import parse
from tests.support.harness import ROOT
from tests.validation.checks.host.hosts import evidence_of, unit
from web.jobs import cli as jobs_cli
from web.nodes import api as nodes_api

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
        r"`((?:cluster|tasks|web|templates|tests|scripts)/[a-z_/.-]*)`", page.read_text("utf-8")
    )
    examples = (
        "cluster/serving/engines/acme.py",
        "cluster/serving/transports/tcp.py",
        "tasks/nodes/kinds/kernels.py",
    )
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


@pytest.fixture
def kernels_kind(monkeypatch):
    registry.kinds()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    kind = example("A kind of job", {"__name__": __name__})["Kernels"]
    registry.kinds.cache_clear()
    yield kind
    registry.kinds.cache_clear()


def run_job(client, kind, params, **secrets):
    body = {"cluster": "lab", "kind": kind, "params": params, "secrets": secrets}
    number = client.post("/api/v1/jobs", body, content_type="application/json").json()["id"]
    worker, _ = Worker.objects.get_or_create(host="test", pid=1)
    runner.claim_and_run(number, worker.pk)
    return client.get(f"/api/v1/jobs/{number}").json()


@pytest.mark.django_db(transaction=True)
def test_the_examples_of_a_kind_of_job_and_a_route(kernels_kind, lab, owner, rf):
    lab.add("spark1")
    cluster = Cluster.objects.create(name="lab")
    params = {"hosts": lab.hosts(), "accept_host_keys": True}
    added = run_job(owner, "enrol", params, password="spark-demo")
    assert added["state"] == "passed", added["results"]
    kernel = cluster.nodes.get().profile["kernel"]

    job = run_job(owner, "kernels", {})
    assert job["output"] == {"kernels": {"spark1": kernel}}
    assert [result["summary"] for result in job["results"]] == [f"spark1 runs {kernel}."]

    names = vars(nodes_api) | {"router": Router(), "Kernels": kernels_kind}
    request = rf.get("/")
    request.user = cluster.jobs.first().started_by
    assert example("A route", names)["get_kernels"](request, "lab") == {"spark1": kernel}


def test_the_example_of_a_command(monkeypatch):
    monkeypatch.setattr(jobs_cli, "run_job", lambda *arguments: arguments)
    command = example("A command", {})["kernels"]
    started = command.main(["lab", "--nodes", "a,b"], standalone_mode=False)
    assert started == ("lab", "kernels", {"nodes": ["a", "b"]})


def test_the_readme_lists_every_page():
    linked = re.findall(r"(?m)^\| \[.*?\]\((docs/.*?)\)", (ROOT / "README.md").read_text("utf-8"))
    assert sorted(ROOT / path for path in linked) == sorted(ROOT.glob("docs/*.md"))


def test_a_recipe_can_name_every_transport():
    assert set(get_args(fields.TransportName)) == set(transports.TRANSPORTS)
