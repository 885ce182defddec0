import pytest

from cluster.network.layouts import standard_wiring
from cluster.results import Result
from cluster.validation import cable_marks

NODES = ("a", "b", "c")
RING, SWITCH = (
    standard_wiring(NODES, "ring"),
    standard_wiring(NODES, "switch"),
)  # the ring: a-b, a-c, b-c
PASSED = Result("link.up", "pass", NODES, "")


def reading(source, target, gbps):
    return {
        "from": source[0],
        "from_port": int(source[1]),
        "to": target[0],
        "to_port": int(target[1]),
        "gbps": gbps,
    }


@pytest.mark.parametrize(
    ("results", "states"),
    [
        ([], ["unchecked"] * 3),
        ([PASSED], ["pass"] * 3),
        ([PASSED, Result("mtu", "fail", ("b",), "", ends=("b:1",))], ["fail", "pass", "pass"]),
        ([PASSED, Result("node.reach", "fail", ("c",), "")], ["pass", "unknown", "unknown"]),
        ([Result("link.up", "pass", ("a", "b"), "")], ["pass", "unchecked", "unchecked"]),
    ],
)
def test_a_cable_passes_only_on_evidence(results, states):
    assert [mark.state for mark in cable_marks.validated(RING, results, []).values()] == states


def test_a_cable_shows_its_slower_direction():
    readings = [reading("a0", "b1", 196.1), reading("b1", "a0", 13.2)]
    assert [mark.label for mark in cable_marks.validated(RING, [PASSED], readings).values()] == [
        "13 Gb/s",
        *["Passed"] * 2,
    ]


def test_a_slow_partner_is_not_blamed_on_a_healthy_switch_cable():
    readings = [
        reading(f"{a}0", f"{b}0", 13 if "c" in a + b else 196)
        for a in NODES
        for b in NODES
        if a != b
    ]
    assert [mark.gbps for mark in cable_marks.validated(SWITCH, [], readings).values()] == [
        196,
        196,
        13,
    ]


def test_a_sound_cable_measured_only_against_a_faulty_one_shows_no_speed():
    results = [PASSED, Result("bandwidth", "fail", ("b",), "", ends=("b:0",))]
    found = cable_marks.validated(
        SWITCH, results, [reading("a0", "b0", 13), reading("b0", "c0", 13)]
    )
    assert [mark.label for mark in found.values()] == ["Passed", "13 Gb/s", "Passed"]


def test_a_pulled_cable_does_not_show_the_speed_that_it_had():
    results = [PASSED, Result("link.up", "fail", ("a", "b"), "", ends=("a:0", "b:1"))]
    found = cable_marks.validated(
        RING, results, [reading("a0", "b1", 196), reading("b0", "c1", 196)]
    )
    assert [mark.label for mark in found.values()] == ["Fault", "Passed", "196 Gb/s"]
