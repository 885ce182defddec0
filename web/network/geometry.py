"""Lays out the picture of a cluster: where its units, switches, cables and labels go.

Units are stacked and seen from the back, so the picture grows down and never wider than a phone.
A cable between neighbours crosses the gap between them. Any other runs out to a lane on the right.
Each port owns one place for a label in the gap below it, so labels cannot collide.
Many units on a switch need only one such place each, and are drawn at half the height.
"""

from dataclasses import dataclass
from typing import NamedTuple

from cluster.network.wiring import PORTS, Cable, End, Socket, Trunk, Wiring

UNIT_WIDTH = 284
CAGE_WIDTH, CAGE_HEIGHT = 40, 20
RJ45_X = 150
PORT_X = {0: 202, 1: 250}  # the middle of each cage
LABEL_WIDTH, LABEL_HEIGHT = 84, 18
FIRST_LANE = 364
SWITCH_HEIGHT, SWITCH_GAP = 40, 12
TRUNK_GAP, TRUNK_X = 34, 202  # between switches that are joined
BEND = 8
FEW_UNITS = 4


class Spacing(NamedTuple):
    unit: int  # its height
    gap: int
    cage_top: int
    tracks: tuple[int, int]  # how far below its unit each port's cable turns towards its lane
    stub: int

    def top(self, row: int) -> int:
        return row * (self.unit + self.gap)


ROOMY = Spacing(unit=50, gap=46, cage_top=15, tracks=(34, 14), stub=14)
SLIM = Spacing(unit=26, gap=22, cage_top=3, tracks=(11, 11), stub=11)


class Point(NamedTuple):
    x: int
    y: int


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Unit:
    name: str
    box: Box
    cages: dict[int, Box]
    rj45: Box


@dataclass(frozen=True)
class Switch:
    name: str
    box: Box
    cages: tuple[Box, ...]


@dataclass(frozen=True)
class Route:
    cable: Cable
    points: tuple[Point, ...]
    label: Box

    @property
    def is_stub(self) -> bool:
        return not self.cable.b and not self.cable.switch

    @property
    def path(self) -> str:
        """Return SVG path data, with the corners rounded."""
        first, *corners, last = self.points
        parts = [f"M{first.x} {first.y}"]
        for before, corner, after in zip(self.points, corners, self.points[2:], strict=False):
            start = _towards(corner, before)
            end = _towards(corner, after)
            parts.append(f"L{start.x} {start.y}Q{corner.x} {corner.y} {end.x} {end.y}")
        return "".join([*parts, f"L{last.x} {last.y}"])


@dataclass(frozen=True)
class Bridge:
    """The link between two switches, from a cage in each."""

    trunk: Trunk
    cages: tuple[Box, Box]

    @property
    def path(self) -> str:
        upper, lower = self.cages
        return f"M{upper.x + upper.width // 2} {upper.y + upper.height}V{lower.y}"

    @property
    def label(self) -> Point:
        return Point(self.cages[0].x - 2, self.cages[1].y - TRUNK_GAP // 2)


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    units: tuple[Unit, ...]
    switches: tuple[Switch, ...]
    routes: tuple[Route, ...]
    bridges: tuple[Bridge, ...]
    is_slim: bool


def draw(wiring: Wiring) -> Drawing:
    wiring = _as_one_box(wiring) if wiring.has_unknown_switch else wiring
    rows = _rows(wiring)
    spacing = _spacing(wiring)
    units = tuple(_unit(name, row, spacing) for name, row in rows.items())
    lanes, pitch = _lanes(wiring, rows)

    switches = {}
    step = SWITCH_HEIGHT + (TRUNK_GAP if wiring.trunks else SWITCH_GAP)
    for index, name in enumerate(_boxes(wiring)):
        top = spacing.top(len(rows)) + SWITCH_GAP + index * step
        xs = sorted(x for cable, x in lanes.items() if cable.box == name)
        cages = tuple(Box(x - pitch // 2 + 1, top + 13, pitch - 2, 14) for x in xs)
        switches[name] = Switch(
            name,
            Box(0, top, max(xs, default=FIRST_LANE - pitch - BEND) + pitch, SWITCH_HEIGHT),
            cages,
        )

    routes = tuple(
        _route(cable, rows, spacing, lanes.get(cable), switches.get(cable.box))
        for cable in wiring.cables
    )
    boxes = [
        *(u.box for u in units),
        *(s.box for s in switches.values()),
        *(route.label for route in routes),
    ]
    points = [Point(box.x + box.width, box.y + box.height) for box in boxes]
    points += [Point(x + BEND, y + BEND) for route in routes for x, y in route.points]
    # The least width gives all small clusters one scale.
    width = max([FIRST_LANE + BEND, *(point.x for point in points)])
    height = max((point.y for point in points), default=0)
    return Drawing(
        width,
        height,
        units,
        tuple(switches.values()),
        routes,
        _bridges(wiring, switches),
        spacing is SLIM,
    )


def _as_one_box(wiring: Wiring) -> Wiring:
    """Draw joined switches as one, since some cable could lead to any of them."""
    box = Socket(f"{wiring.switch_count} switches")
    return wiring.with_sockets({cable.a: box for cable in wiring.cables})


def _spacing(wiring: Wiring) -> Spacing:
    cabled = [cable.a.node for cable in wiring.cables]
    one_each = len(set(cabled)) == len(cabled) and not any(cable.b for cable in wiring.cables)
    return SLIM if one_each and len(wiring.nodes) > FEW_UNITS else ROOMY


def _rows(wiring: Wiring) -> dict[str, int]:
    """Return each node's row: in cable order, but with the nodes of one switch together."""
    boxes = {cable.a.node: cable.box for cable in reversed(wiring.switch_cables)}
    order = (
        sorted(wiring.nodes, key=boxes.__getitem__)
        if wiring.layout == "switch"
        else wiring.cable_order
    )
    return {name: row for row, name in enumerate(order)}


def _boxes(wiring: Wiring) -> list[str]:
    """Return the switches from the top. The last units' comes first, so that no cables cross."""
    joined = {socket.switch for trunk in wiring.trunks for socket in trunk}
    return sorted(joined | {cable.box for cable in wiring.switch_cables}, reverse=True)


def _bridges(wiring: Wiring, switches: dict[str, Switch]) -> tuple[Bridge, ...]:
    bridges = []
    for index, trunk in enumerate(wiring.trunks):
        upper, lower = sorted(switches[socket.switch].box.y for socket in trunk)
        x = TRUNK_X + 24 * index - 8
        bridges.append(
            Bridge(trunk, (Box(x, upper + SWITCH_HEIGHT - 10, 16, 7), Box(x, lower + 3, 16, 7)))
        )
    return tuple(bridges)


def _unit(name: str, row: int, spacing: Spacing) -> Unit:
    top = spacing.top(row)
    y = top + spacing.cage_top
    cages = {
        port: Box(PORT_X[port] - CAGE_WIDTH // 2, y, CAGE_WIDTH, CAGE_HEIGHT) for port in PORTS
    }
    return Unit(name, Box(0, top, UNIT_WIDTH, spacing.unit), cages, Box(RJ45_X, y, 22, CAGE_HEIGHT))


def _lanes(wiring: Wiring, rows: dict[str, int]) -> tuple[dict[Cable, int], int]:
    """Return the x of each cable that needs a lane, and the distance between lanes.

    Short runs lie inside long ones.
    """
    spans = {}
    for cable in wiring.cables:
        ends = sorted(rows[end.node] for end in cable.ends)
        if cable.switch or ends[-1] - ends[0] > 1:
            spans[cable] = range(ends[0], len(rows) + 1 if cable.switch else ends[-1] + 1)
    taken: list[set[int]] = []
    lanes: dict[Cable, int] = {}
    boxes = ["", *_boxes(wiring)]
    for cable in sorted(
        spans, key=lambda cable: (boxes.index(cable.box), len(spans[cable]), cable.a.port)
    ):
        last = next(reversed(lanes), None)
        if last and last.switch and last.box != cable.box:
            taken.append(set())  # keeps clear of the upper switch's edge
        free = (
            lane
            for lane, used in enumerate(taken)
            if not cable.switch and used.isdisjoint(spans[cable])
        )
        lanes[cable] = lane = next(free, len(taken))
        if lane == len(taken):
            taken.append(set())
        taken[lane].update(spans[cable])
    pitch = next((pitch for most, pitch in ((4, 16), (16, 8)) if len(taken) <= most), 6)
    return {cable: FIRST_LANE + lane * pitch for cable, lane in lanes.items()}, pitch


def _route(
    cable: Cable, rows: dict[str, int], spacing: Spacing, lane: int | None, switch: Switch | None
) -> Route:
    upper, *others = sorted(cable.ends, key=lambda end: (rows[end.node], end.port))
    floor = spacing.top(rows[upper.node]) + spacing.unit

    def leaving(end: End, depth: int) -> list[Point]:
        x = PORT_X[end.port]
        top = spacing.top(rows[end.node])
        return [
            Point(x, top + spacing.cage_top + CAGE_HEIGHT),
            Point(x, top + spacing.unit + depth),
        ]

    if lane is not None:
        points = [
            *leaving(upper, spacing.tracks[upper.port]),
            Point(lane, floor + spacing.tracks[upper.port]),
        ]
        if switch:
            points.append(Point(lane, switch.cages[0].y))
        else:
            cage, turn = leaving(others[0], spacing.tracks[others[0].port])
            points += [Point(lane, turn.y), turn, cage]
    elif not others:
        points = leaving(upper, spacing.stub)
    elif others[0].node == upper.node:
        points = [*leaving(upper, spacing.stub), *reversed(leaving(others[0], spacing.stub))]
    else:
        arrival = Point(
            PORT_X[others[0].port], spacing.top(rows[others[0].node]) + spacing.cage_top
        )
        # A cable from Port 1 runs at a slant, so that two cross cleanly.
        out, over = (20, 20) if upper.port == 0 else (8, 38)
        start, turn = leaving(upper, out)
        points = (
            [start, arrival]
            if arrival.x == start.x
            else [start, turn, Point(arrival.x, floor + over), arrival]
        )

    if lane is None:
        margin = 4 if others else 10  # a stub's tip needs room
        left = PORT_X[1] + margin if upper.port else PORT_X[0] - margin - LABEL_WIDTH
        middle = floor + spacing.stub
    else:
        left, middle = PORT_X[1] + 16, floor + spacing.tracks[upper.port]
    return Route(
        cable, tuple(points), Box(left, middle - LABEL_HEIGHT // 2, LABEL_WIDTH, LABEL_HEIGHT)
    )


def _towards(corner: Point, other: Point) -> Point:
    def step(distance: int) -> int:
        return max(-BEND, min(BEND, int(distance / 2)))

    return Point(corner.x + step(other.x - corner.x), corner.y + step(other.y - corner.y))
