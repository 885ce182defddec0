"""The schedule, over random cables, one or two switches, and whatever part of that the panel knows."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.network.probing import bandwidth_plan
from cluster.network.probing.partition import split
from cluster.network.wiring import Cable, End, Wiring


def on_switch(size):
    names = tuple("abcdefghijklmnop"[:size])
    return Wiring(names, tuple(Cable(End(name, 0), switch="switch") for name in names))


@st.composite
def fabrics(draw):
    """A wiring, the switch that each port is really on, and those of them that are on record."""
    names = tuple("abcdefghijklmnop"[: draw(st.integers(2, 16))])
    ends = draw(st.permutations([End(name, port) for name in names for port in (0, 1)]))
    switched = ends[: draw(st.integers(0, len(names)))]
    rest = ends[len(switched) :][: draw(st.integers(0, len(ends)))]
    cables = [Cable(end, switch="switch") for end in switched] + list(
        map(Cable, rest[::2], rest[1::2])
    )
    truth = {end: draw(st.sampled_from(["left", "right"])) for end in switched}
    known = draw(st.sampled_from([switched, [], switched[::2]]))
    return Wiring(names, tuple(cables)), truth, {end: truth[end] for end in known}


def crosses(truth, test):
    return truth.get(test[0]) != truth.get(test[1])


@given(fabrics(), st.booleans())
def test_a_round_shares_no_node_and_no_link_between_switches(fabric, everything):
    wiring, truth, known = fabric
    tests = (
        bandwidth_plan.all_pairs(wiring)
        if everything
        else bandwidth_plan.circle_of_tests(wiring, known)
    )
    rounds = bandwidth_plan.rounds(wiring, known, tests)
    assert sorted(test for one in rounds for test in one) == sorted(tests)
    for one in rounds:
        assert len({end.node for test in one for end in test}) == 2 * len(one)
        assert sum(crosses(truth, test) for test in one) <= 1


@given(fabrics())
def test_the_cover_has_every_port_and_the_link_between_switches_both_ways(fabric):
    wiring, truth, known = fabric
    tests = bandwidth_plan.circle_of_tests(wiring, known)
    assert (
        sorted(source for source, _ in tests)
        == sorted(target for _, target in tests)
        == sorted(wiring.ends)
    )
    for segment in wiring.segments:
        if len({truth.get(end) for end in segment.ends}) == 2:
            ways = {
                (truth[source], truth[target]) for source, target in tests if source in segment.ends
            }
            assert ways >= {("left", "right"), ("right", "left")}


@given(fabrics())
def test_all_pairs_are_all_that_hear_each_other(fabric):
    wiring = fabric[0]
    assert sorted(bandwidth_plan.all_pairs(wiring)) == sorted(
        t for s in wiring.segments for t in permutations(s.ends, 2)
    )


@given(st.lists(st.tuples(st.booleans(), st.floats(-0.1, 0.1)), min_size=3, max_size=16))
def test_latency_places_ports_well_enough_to_share_nothing(seats):
    wiring = on_switch(len(seats))
    truth, noise = (
        dict(zip(wiring.ends, column, strict=True)) for column in zip(*seats, strict=True)
    )
    timed = {
        test: 2.5 + 0.6 * crosses(truth, test) + noise[test[0]]
        for test in bandwidth_plan.survey(wiring, {})
    }
    places = bandwidth_plan.surveyed_places(timed)
    assert places.keys() == truth.keys() and len(set(places.values())) <= len(set(truth.values()))
    for one in bandwidth_plan.rounds(wiring, places, bandwidth_plan.all_pairs(wiring)):
        assert sum(crosses(truth, test) for test in one) <= 1


def test_a_port_that_answers_slowly_stays_unplaced():
    a, b, c = on_switch(3).ends
    assert bandwidth_plan.surveyed_places({(b, a): 2.5, (c, a): 85.0}) == {
        a: "a's switch",
        b: "a's switch",
    }
    assert bandwidth_plan.surveyed_places({(b, a): 85.0, (c, a): 85.0}) == {}


@pytest.mark.parametrize(
    ("boxes", "covering", "everything"),
    [
        ("1111", 2, 6),
        ("11111", 3, 10),
        ("1" * 8, 2, 14),
        ("1" * 16, 2, 30),
        ("121212", 2, 18),
        ("????", 4, 12),
    ],
)
def test_no_round_is_wasted(boxes, covering, everything):
    wiring = on_switch(len(boxes))
    places = {end: box for end, box in zip(wiring.ends, boxes, strict=True) if box != "?"}
    assert (
        len(bandwidth_plan.rounds(wiring, places, bandwidth_plan.circle_of_tests(wiring, places)))
        == covering
    )
    assert (
        len(bandwidth_plan.rounds(wiring, places, bandwidth_plan.all_pairs(wiring))) == everything
    )


def test_a_circle_closes_around_a_node_that_is_away():
    tests = bandwidth_plan.circle_of_tests(bandwidth_plan.among(on_switch(4), "abd"), {})
    assert ["".join(end.node for end in test) for test in tests] == ["ab", "bd", "da"]


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ("1212", ["ab cd", "ab dc"]),
        ("1111", ["ba ca", "ab ba"]),
        ("112", ["ba ca", "ab ba"]),
        ("11", ["ab ba"]),
    ],
)
def test_load_rounds_meet_on_the_link_between_switches_or_else_on_a_port(boxes, expected):
    wiring = on_switch(len(boxes))
    load_rounds = bandwidth_plan.load_rounds(wiring, dict(zip(wiring.ends, boxes, strict=True)))
    assert [
        " ".join(source.node + target.node for source, target in c.tests) for c in load_rounds
    ] == expected


def test_two_groups_are_told_from_a_bad_port():
    a, b, c, d = ends = on_switch(4).ends
    tested = set(map(frozenset, permutations(ends, 2)))
    assert split(tested, {pair for pair in tested if len(pair & {a, c}) == 1}) == ([a, c], [b, d])
    assert split(tested, {pair for pair in tested if a in pair}) is None
    assert split(tested, {frozenset((a, b))}) is None and split(tested, tested) is None
