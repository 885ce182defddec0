"""The advice is carried out as a person would, from its words alone."""

import re
from dataclasses import replace

import pytest
from hypothesis import given

from cluster.network.addresses import offline_plan
from cluster.network.cabling.advice import advise, describe
from cluster.network.cabling.rewiring import differences, moves, nearest
from cluster.network.growth import grow
from cluster.network.layouts import layouts_for, standard_wiring
from cluster.network.wiring import Cable, End, Wiring
from cluster.results import Problem
from tests.network.planning.wirings import NAMES, on_two_switches, rings, wired, wirings


def carry_out(wiring, texts):
    cables, shifts = list(wiring.cables), {}
    plugged = []
    switch = next((cable.switch for cable in cables if cable.switch), "switch")
    for text in texts:
        ends = [End(node, int(port)) for node, port in re.findall(r"(\w+) Port (\d)", text)]
        swapped = re.match(r"Swap the two cables in (\w+)", text)
        if swapped:
            ends = [End(swapped[1], 0), End(swapped[1], 1)]
        if text.startswith("Unplug"):
            cables.remove(wiring.cable_at(ends[0]))
        elif text.startswith("Plug"):
            plugged.append(
                Cable(ends[0], switch=switch) if "to the switch" in text else Cable(*ends[:2])
            )
        else:
            shifts |= {ends[0]: ends[1]} | ({} if text.startswith("Move") else {ends[1]: ends[0]})
    moved = (
        replace(cable, a=shifts.get(cable.a, cable.a), b=shifts.get(cable.b, cable.b))
        for cable in cables
    )
    return Wiring(wiring.nodes, (*moved, *plugged))


def is_standard(wiring):
    return [result.status for result in advise(wiring)] == ["pass"]


@given(rings())
def test_any_ring_becomes_standard_by_moving_one_plug_of_each_cable_between_like_ports(ring):
    fewest = sum(cable.a.port == cable.b.port for cable in ring.cables)
    advised = [result.fix for result in advise(ring) if result.check == "cables.cage"]
    mended = carry_out(ring, advised)
    assert (2 * len(advised), mended.layout, is_standard(mended)) == (fewest, "ring", True)
    guided = [move.text for move in moves(ring, nearest(ring, "ring"))]
    assert sum(1 if text.startswith("Move") else 2 for text in guided) == fewest


@given(wirings)
def test_the_moves_lead_from_any_wiring_to_any_layout(wiring):
    wiring = Wiring(
        wiring.nodes, tuple(replace(cable, switch=cable.switch[:6]) for cable in wiring.cables)
    )
    for layout in layouts_for(len(wiring.nodes)):
        wanted = nearest(wiring, layout)
        assert (wanted.layout, is_standard(wanted)) == (layout, True)
        assert carry_out(wiring, [move.text for move in moves(wiring, wanted)]) == wanted
        assert [result.status for result in differences(wanted, wanted)] == ["pass"]


@given(wirings)
def test_every_island_is_named_with_a_fix(wiring):
    named = [
        result
        for result in advise(wiring)
        if (result.check, result.status) == ("cables.missing", "fail")
    ]
    assert len(named) == (len(wiring.islands) - 1 if wiring.segments else 1)
    assert all(result.fix for result in named)
    if all(result.fix.startswith("Plug a cable") for result in named):
        mended = carry_out(wiring, [result.fix for result in named])
        assert len(mended.islands) == 1


@pytest.mark.parametrize(
    ("wiring", "fix"),
    [
        (
            wired("abcd", "a0 b1", "c0 d1"),
            "from a Port 1 to d Port 0, and push it in until it clicks. Another, from b",
        ),
        (wired("abcd", "a0 sw", "b0 sw", "c0 sw2", "d0 sw2"), "Join the two switches"),
        (wired("abc"), "If they are in and lead to a switch, force the switch's ports to 200G"),
        (wired("abc", "a0 sw", "b0 sw", "c0 ?"), "c Port 0 has a link, but no other node answers"),
        (
            wired("abcdef", "a0 b1", "b0 c1", "c0 a1", "d0 e1", "e0 f1", "f0 d1"),
            "the plugs in a Port 1 and d Port 1",
        ),
        (wired("abcd", "a0 b1", "b0 c1", "c0 a1"), "Every port of a, b and c is taken"),
        (
            wired("abcd", "a0 b0", "b1 c0", "c1 d1", "d0 a1"),
            "Exchange the plugs in b Port 0 and c Port 1",
        ),
    ],
)
def test_what_is_missing_is_named(wiring, fix):
    [problem] = [result for result in advise(wiring) if result.is_problem]
    assert fix in problem.fix


def test_mixtures_and_two_switches_are_described():
    mixture = wired("abcd", "a0 sw", "b0 sw", "c0 sw", "c1 d0")
    assert (is_standard(mixture), describe(mixture)) == (
        True,
        "4 nodes, of which 3 are on a switch, with 1 direct cable.",
    )
    two = on_two_switches(NAMES)
    assert (describe(two), len(two.segments), two == standard_wiring(NAMES, "switch")) == (
        "16 nodes on 2 switches.",
        1,
        True,
    )
    sockets = Wiring.from_json(two.to_json()).sockets
    assert sockets[End("a", 0)].switch != sockets[End("p", 0)].switch


def grown(wiring, more, layout=""):
    change = grow(
        wiring,
        offline_plan.plan_for(wiring),
        {name: n for n, name in enumerate(wiring.nodes, 1)},
        more,
        layout,
    )
    address_changes = {
        f"{fate.half.node}{fate.half.port}": fate.word for fate in change.address_changes
    }
    return [move.text for move in change.moves], address_changes, change


def test_a_pair_grows_into_a_ring_and_its_addresses_follow_the_cable():
    texts, address_changes, change = grown(wired("ab", "a0 b0"), 1)
    assert texts[0] == "Move the plug in b Port 0 to b Port 1."
    assert (len(texts), address_changes["a0"]) == (3, "stays")
    assert str(change.plan.addresses["b", 1, "A"]) == "192.168.100.2/24"


def test_a_ring_becomes_a_switch_and_one_more_node_changes_no_other():
    texts, address_changes, _ = grown(standard_wiring("abc", "ring"), 1, " Switch ")
    assert [text.split()[0] for text in texts] == ["Unplug"] * 3 + ["Plug"] * 4
    assert (address_changes["a0"], {address_changes[f"{node}1"] for node in "abc"}) == (
        "stays",
        {"removed"},
    )
    texts, address_changes, _ = grown(wired("abc", "a1 sw", "b1 sw", "c1 sw"), 1)
    assert texts == ["Plug a cable from new1 Port 1 to the switch."]
    assert address_changes == {"a1": "stays", "b1": "stays", "c1": "stays", "new11": "new"}
    texts, address_changes, _ = grown(standard_wiring("abcd", "ring"), 1)
    assert (len(texts), list(address_changes.values()).count("stays")) == (2, 7)


@pytest.mark.parametrize(("more", "layout"), [(-1, ""), (14, ""), (6, "ring"), (1, "mesh")])
def test_a_growth_beyond_the_limits_is_refused(more, layout):
    with pytest.raises(Problem):
        grown(standard_wiring("abc", "ring"), more, layout)
