"""Interrupts each job, and in each way, once. docs/architecture.md describes the full test."""

import os

import pytest

from tests.rig.interruptions import dead_node
from tests.rig.interruptions.cases import cases_of
from tests.rig.interruptions.site import Site
from tests.rig.interruptions.trial import try_case

SEED = 1
# Steps that last, so that the blow lands however busy the machine is.
SAMPLE = (
    ("apply", "Apply", "worker"),
    ("apply", "Apply", "disk"),
    ("apply", "Apply", "panel-reserve"),
    ("apply", "Confirm", "power"),
    ("launch", "Start", "cancel"),
    ("launch", "Start", "redis"),
    ("copy", "Copy the model", "silence"),
    ("copy", "Copy the image", "ssh"),
    ("update", "Packages", "web"),
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(f"sample-{os.getpid()}", tmp_path_factory.mktemp("interruptions") / "site") as site:
        yield site
        print(site.panel.output)


@pytest.mark.parametrize("wanted", SAMPLE, ids=" ".join)
def test_an_interruption_leaves_a_whole_cluster(site, wanted):
    case = next(case for case in cases_of(SEED) if (case.job, case.step, case.blow) == wanted)
    assert try_case(site, case._replace(delay=0, away=3)).landed_in


def test_a_silent_node_is_named_and_the_other_is_judged_all_the_same(site):
    _, *while_silent = dead_node.measure(site).values()
    for job, *_ in while_silent:
        assert [r["nodes"] for r in job["results"] if r["status"] == "fail"] == [["spark2"]]
        assert any(r["status"] == "pass" and r["nodes"] == ["spark1"] for r in job["results"])
    assert "takes no new connection" in while_silent[0][0]["results"][0]["summary"]
