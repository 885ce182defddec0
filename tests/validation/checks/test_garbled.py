"""Nonsense from a node is unknown. Only a value that a kernel or tool could have given is a fault."""

from dataclasses import replace

import pytest

from cluster.nodes.facts.node import NodeFacts
from cluster.results import Problem
from cluster.validation.checks.judge import judge
from cluster.validation.reports.bundle import files
from tests.support.harness import ROOT
from tests.validation.checks.room import A0, Room

pytestmark = pytest.mark.parametrize("junk", ["", "INACTIVE \x01?"])


@pytest.mark.parametrize(
    ("file", "check"),
    [("state", "link.halves"), ("gids/3", "gid.present"), ("gid_attrs/types/3", "gid.present")],
)
def test_of_an_rdma_device(junk, file, check):
    room = Room()
    room.b.nics[A0].rdma[file] = junk
    assert f"roce-{A0}" in room.cause(check, "unknown", "b").summary


def test_a_slot_that_no_address_needs_does_not_matter(junk):
    room = Room()
    room.b.nics[A0].rdma["gid_attrs/types/9"] = junk
    assert room.causes() == []


def test_a_card_of_unknown_make_is_not_taken_for_an_absent_one(junk):
    room = Room()
    room.b.nics[A0].sysfs["device/vendor"] = junk
    with pytest.raises(Problem, match=f"no vendor's id for {A0}"):
        _ = room.b.facts().functions


def test_no_file_or_output_makes_a_fault(junk):
    evidence = files.read(
        (ROOT / "tests/replays/demo-throttled-pair.json.gz").read_bytes()
    ).evidence
    raw = evidence.facts["node1"].raw

    def faults(raw):
        results = judge(
            replace(evidence, facts=evidence.facts | {"node1": NodeFacts("node1", raw)})
        )
        return {result.key for result in results if result.status == "fail"}

    garbled = {path: replace(raw, files=raw.files | {path: junk}) for path in raw.files}
    garbled |= {
        n: replace(raw, commands=raw.commands | {n: o._replace(out=junk)})
        for n, o in raw.commands.items()
    }
    known = faults(raw)
    assert {name: new for name, one in garbled.items() if (new := faults(one) - known)} == {}
