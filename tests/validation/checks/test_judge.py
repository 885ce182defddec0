import pytest

from cluster.network.wiring import Wiring
from cluster.nodes.facts.raw import Output
from cluster.validation.checks.judge import CHECKS
from scripts import document_checks
from tests.support.harness import ROOT
from tests.validation.checks.room import A0, Room


@pytest.mark.parametrize(
    ("layout", "size"), [("pair", 2), ("ring", 3), ("ring", 8), ("switch", 2), ("switch", 6)]
)
def test_a_healthy_fabric_passes(layout, size):
    room = Room(layout, size)
    others = {
        result.check: result.status
        for result in room.results(flows=room.flows())
        if result.status != "pass"
    }
    own = (
        {"lossless.agree": "skip"}
        if layout == "switch"
        else {"route.distant": "info"}
        if size > 3
        else {}
    )
    assert others == {"ssh.keys": "info", "pcie.errors": "skip", "cables.hotplug": "skip", **own}


def test_two_causes_stand_apart_with_the_worse_first():
    room = Room("ring", 4)
    del room.a.saved[A0]["mtu"]
    room.dial_lost = lambda dial: dial.far == "c"
    assert [(cause.check, cause.nodes) for cause in room.causes()] == [
        ("tcp.fabric", ("c",)),
        ("mtu.saved", ("a",)),
    ]


def test_a_check_that_chokes_is_unknown_and_the_others_go_on():
    room = Room()
    facts = room.facts()
    facts["a"].raw.commands["ethtool --show-fec port 0"] = Output(0, 7)
    room.facts = lambda: facts
    assert "link.fec could not read" in room.cause("link.fec", "unknown", "ab").summary
    assert room.statuses("ping.jumbo") == ["pass"]


def test_the_others_are_judged_without_a_node_that_is_away():
    room = Room("ring", 4)
    del room.units["c"]
    assert not room.causes()
    room.a.count("speed", 100000)
    room.cause("link.speed", "fail", "ab")


def test_every_check_has_a_name_of_its_own_a_threshold_and_a_source():
    assert len({check.name for check in CHECKS}) == len(CHECKS)
    assert [check.name for check in CHECKS if not (check.rule and check.source)] == []


def test_the_manual_is_current():
    assert (ROOT / "docs/checks.md").read_text("utf-8") == document_checks.page(), (
        "run scripts/document-checks"
    )


def test_cables_that_are_in_and_not_recorded_are_not_called_missing():
    room = Room("switch", 3)
    room.wiring = Wiring(room.wiring.nodes, room.wiring.cables[:2])
    found = room.cause("cables.missing", "fail", "c")
    assert (found.summary, found.repair) == (
        "The cables of c are plugged in, but not all are recorded.",
        "discover",
    )
    room.seen = Wiring(room.wiring.nodes, room.wiring.cables)
    fix = room.cause("cables.missing", "fail", "c").fix
    assert (
        fix.startswith("Plug a cable from c Port 0")
        and "to 200G" in fix
        and "find the cables again" in fix
    )
