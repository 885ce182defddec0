"""A bundle after its way through editors and bug reports."""

import gzip
import json

import pytest

from cluster.network.wiring import Wiring
from cluster.results import Problem
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import judge
from cluster.validation.reports.bundle import files
from cluster.validation.reports.bundle.contents import Bundle
from cluster.validation.reports.bundle.replay import replay
from tests.support.harness import ROOT
from tests.validation.checks.room import Room

TEXT = gzip.decompress((ROOT / "tests/replays/demo-throttled-pair.json.gz").read_bytes()).decode()
DATA = json.loads(TEXT)
FORMS = {
    "windows": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "fenced": f"```json\n{TEXT}```\n".encode("utf-8-sig"),
    "reordered": json.dumps(
        DATA | {"facts": dict(reversed(DATA["facts"].items()))}, indent="\t"
    ).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_is_judged_alike(form):
    assert replay(files.read(FORMS[form])) == replay(files.read(TEXT.encode()))


def test_a_rate_that_is_no_number_cannot_pass_for_a_healthy_one():
    flows = [flow | {"gbps": float("nan")} for flow in DATA["flows"]]
    with pytest.raises(Problem, match="not JSON"):
        files.read(json.dumps(DATA | {"flows": flows}).encode())


def test_cables_that_were_never_recorded_are_judged_alike():
    room = Room("ring", 3)
    del room.units["c"]
    found = Wiring(room.wiring.nodes, room.wiring.cables[:1])
    evidence = Evidence(room.facts(), found, found)
    bundle = Bundle(evidence, tuple(judge(evidence)))
    assert replay(files.read(files.write(bundle).encode())).differences == []
