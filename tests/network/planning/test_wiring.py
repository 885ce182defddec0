import pytest

from cluster.network.cabling.advice import advise
from cluster.network.cabling.discovery import newly_plugged, wiring_from
from cluster.network.layouts import layouts_for, standard_wiring
from cluster.network.wiring import End, Wiring
from tests.network.planning.wirings import wired


@pytest.mark.parametrize("count", range(1, 17))
def test_every_standard_wiring_is_recognised_and_needs_no_advice(count):
    for layout in layouts_for(count):
        wiring = standard_wiring([f"n{i}" for i in range(count)], layout)
        assert wiring.layout == layout
        assert [result.status for result in advise(wiring)] == ["pass"]
        assert Wiring.from_json(wiring.to_json()) == wiring


@pytest.mark.parametrize(
    ("wiring", "status", "fix"),
    [
        (wired("abc", "a0 b0", "b1 c1", "c0 a1"), "warn", "Swap the two cables in b"),
        (wired("abc", "a1 b1", "b0 c1", "c0 a0"), "warn", "Swap the two cables in a"),
        (wired("abc", "a0 sw", "b1 sw", "c0 sw"), "warn", "Move the cable in b's Port 1 to Port 0"),
        (wired("abc", "a0 b1", "b0 c1"), "warn", "Plug a cable from c Port 0 to a Port 1"),
        (wired("abc", "a0 b1"), "fail", "Plug a cable from a Port 1 to c Port 0"),
        (wired("abc", "a1 sw", "b1 sw"), "fail", "Plug a cable from c Port 1 to the switch"),
        (wired("ab"), "fail", "Plug the cables in"),
        (wired("a", "a0 a1"), "fail", "Plug one end into another node"),
    ],
)
def test_advice_names_the_one_move(wiring, status, fix):
    [problem] = [result for result in advise(wiring) if result.is_problem]
    assert (problem.status, problem.fix[: len(fix)]) == (status, fix)


def test_a_ring_wired_the_other_way_round_is_standard():
    wiring = wired("abc", "a0 c1", "c0 b1", "b0 a1")
    assert (wiring.cable_order, advise(wiring)[0].status) == (("a", "c", "b"), "pass")


@pytest.mark.parametrize(
    ("serials", "layout"), [("xx", "pair"), ("xy", "switch"), ("x", "pair"), ("", "pair")]
)
def test_serials_tell_a_pair_from_two_on_a_switch(serials, layout):
    ends = [End("a", 0), End("b", 0)]
    assert wiring_from(("a", "b"), [ends], dict(zip(ends, serials, strict=False))).layout == layout


def test_a_link_that_a_reboot_brought_is_no_plugging():
    old, new = wired("abc", "a0 b1"), wired("abc", "a0 b1", "b0 c1")
    assert newly_plugged(old, new, set()) == {"b", "c"}
    assert newly_plugged(old, new, {"c"}) == newly_plugged(new, old, set()) == set()


def test_a_link_that_the_switch_brought_up_is_no_plugging():
    bare, switched = wired("ab"), wired("ab", "a0 sw", "b0 sw")
    before = {End("a", 0): "dark", End("b", 0): "empty"}
    assert newly_plugged(bare, switched, set(), before) == {"b"}
    assert newly_plugged(bare, bare, set(), before, dict.fromkeys(before, "dark")) == {"b"}
