from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.network.layouts import layouts_for, standard_wiring
from cluster.network.wiring import PORTS, Cable, End, Wiring
from tests.network.planning.wirings import on_two_switches
from web.network.geometry import Box, draw

NAMES = [f"spark{number}" for number in range(1, 17)]
STANDARD = [
    standard_wiring(NAMES[:count], layout)
    for count in range(1, 17)
    for layout in layouts_for(count)
]
STANDARD += [on_two_switches(NAMES[:count]) for count in (3, 6, 16)]


@st.composite
def wirings(choose):
    nodes = tuple(NAMES[: choose(st.integers(1, 16))])
    free = choose(st.permutations([End(node, port) for node in nodes for port in PORTS]))
    cables, kinds = [], ["node", "node", "switch", "spare", "unknown", "empty"]
    if choose(st.booleans()):  # as on a switch: at most one cable each
        free, kinds = list({end.node: end for end in free}.values()), kinds[2:]
    while free:
        end, far = free.pop(), choose(st.sampled_from(kinds))
        if far == "node" and free:
            cables.append(Cable(end, free.pop()))
        elif far != "empty":
            cables.append(Cable(end, switch=far if far in ("switch", "spare") else ""))
    return Wiring(nodes, tuple(cables))


def overlap(a, b):
    return (
        a.x < b.x + b.width
        and b.x < a.x + a.width
        and a.y < b.y + b.height
        and b.y < a.y + a.height
    )


def holds(box, point):
    return box.x <= point.x <= box.x + box.width and box.y <= point.y <= box.y + box.height


def runs(route):
    """Each straight piece as a thin box."""
    return [
        Box(min(p.x, q.x), min(p.y, q.y), abs(p.x - q.x) or 1, abs(p.y - q.y) or 1)
        for p, q in pairwise(route.points)
    ]


def test_port_0_is_the_left_cage_beside_the_rj45():
    (unit,) = draw(Wiring(("spark1",))).units
    assert unit.rj45.x < unit.cages[0].x < unit.cages[1].x


@given(wirings())
def test_every_cable_runs_from_its_cage_to_its_far_end(wiring):
    drawing = draw(wiring)
    cages = {
        End(unit.name, port): box for unit in drawing.units for port, box in unit.cages.items()
    }
    assert [route.cable for route in drawing.routes] == list(wiring.cables)
    for route in drawing.routes:
        tips = route.points[0], route.points[-1]
        assert {end for end, box in cages.items() if any(holds(box, tip) for tip in tips)} == set(
            route.cable.ends
        )
        reached = [s.name for s in drawing.switches for box in s.cages if holds(box, tips[1])]
        assert reached == ([route.cable.switch] if route.cable.switch else [])


@given(wirings())
def test_nothing_covers_anything_else_or_leaves_the_picture(wiring):
    drawing = draw(wiring)
    boxes = [part.box for part in (*drawing.units, *drawing.switches)] + [
        route.label for route in drawing.routes
    ]
    assert not any(overlap(a, b) for a, b in combinations(boxes, 2))
    frame = Box(0, 0, drawing.width, drawing.height)
    assert all(
        box.x >= 0 and box.x + box.width <= frame.width and box.y + box.height <= frame.height
        for box in boxes
    )
    for route in drawing.routes:
        assert all(holds(frame, point) for point in route.points)
        own = {end.node for end in route.cable.ends} | {route.cable.switch}
        others = [part.box for part in (*drawing.units, *drawing.switches) if part.name not in own]
        assert not any(overlap(run, box) for run in runs(route) for box in others)


@pytest.mark.parametrize(
    "wiring", STANDARD, ids=lambda wiring: f"{wiring.layout}-{len(wiring.nodes)}"
)
def test_a_standard_wiring_has_no_crossing_and_suits_a_phone(wiring):
    drawing = draw(wiring)
    for one, other in combinations(drawing.routes, 2):
        assert not any(overlap(a, b) for a in runs(one) for b in runs(other))
    assert drawing.width <= 500 and drawing.height <= 900


def test_two_switches_are_drawn_with_their_own_cables_and_the_link_between_them():
    wiring = on_two_switches(NAMES[:6])
    drawing = draw(wiring)
    boxes = {switch.name: switch.box for switch in drawing.switches}
    assert all(
        holds(boxes[route.cable.socket.switch], route.points[-1]) for route in drawing.routes
    )
    [bridge] = drawing.bridges
    assert {name for name, box in boxes.items() for cage in bridge.cages if holds(box, cage)} == {
        "switch1",
        "switch2",
    }
