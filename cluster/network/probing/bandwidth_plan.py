"""Chooses the bandwidth tests, and groups them into rounds that can run at once."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from cluster.network.wiring import End, Segment, Wiring

Test = tuple[End, End]  # from, to
Places = Mapping[End, str]  # the switch that each port is on, where that is known

HOP_MICROSECONDS = 0.3  # less than any switch adds, and more than a typical latency varies
SLOW_MICROSECONDS = 10  # a direct cable takes 1.5


class LoadRound(NamedTuple):
    """Two tests that share a link on purpose, in the same direction or in opposite ones."""

    link: str
    opposed: bool
    tests: tuple[Test, Test]


def among(wiring: Wiring, nodes: Iterable[str]) -> Wiring:
    """Drop the other nodes' cables, so that a circle of tests closes without them."""
    return Wiring(wiring.nodes, wiring.among(nodes).cables)


def recorded_places(wiring: Wiring) -> dict[End, str]:
    return {end: socket.switch for end, socket in wiring.sockets.items()}


def survey(wiring: Wiring, places: Places) -> list[Test]:
    """Return the latency tests that tell which ports share a switch, where none is recorded.

    They run from each port to the first.
    """
    unplaced = (
        segment
        for segment in wiring.segments
        if segment.switched and segment.ends[2:] and places.keys().isdisjoint(segment.ends)
    )
    return [(end, segment.ends[0]) for segment in unplaced for end in segment.ends[1:]]


def surveyed_places(latencies: Mapping[Test, float]) -> dict[End, str]:
    """Group ports by switch, since a second switch adds delay. A far slower port stays unplaced.

    If the first port is alone on its switch, all seem to be on one. That does no harm: only its own
    tests then cross between switches, and it is in one test at a time.
    """
    places: dict[End, str] = {}
    for anchor in dict.fromkeys(target for _, target in latencies):
        timed = sorted(
            (us, end)
            for (end, target), us in latencies.items()
            if target == anchor and us <= SLOW_MICROSECONDS
        )
        groups = [[anchor, timed[0][1]]] if timed else []
        for (before, _), (after, end) in pairwise(timed):
            if after - before > HOP_MICROSECONDS:
                groups.append([])
            groups[-1].append(end)
        places |= {end: f"{min(group).node}'s switch" for group in groups for end in group}
    return places


def _by_switch(segment: Segment, places: Places) -> dict[str, list[End]]:
    groups: dict[str, list[End]] = {}
    for end in segment.ends:
        groups.setdefault(places.get(end, ""), []).append(end)
    return groups


def circle_of_tests(wiring: Wiring, places: Places) -> list[Test]:
    """Return a circle of tests, in which each port sends to the next.

    That covers every cable, and any link between switches, in both directions.
    """
    circles = (
        [end for group in _by_switch(segment, places).values() for end in group]
        for segment in wiring.segments
    )
    return [test for ends in circles for test in pairwise((*ends, ends[0]))]


def all_pairs(wiring: Wiring) -> list[Test]:
    """Return both directions between all connected ports, in round-robin order."""
    one_way = [test for segment in wiring.segments for test in _tournament(segment.ends)]
    return [*one_way, *((target, source) for source, target in one_way)]


def _tournament(ends: tuple[End, ...]) -> Iterator[Test]:
    players: list[End | None] = [*ends, *[None] * (len(ends) % 2)]
    for _ in players[1:]:
        facing = zip(players[: len(players) // 2], reversed(players), strict=False)
        yield from ((source, target) for source, target in facing if source and target)
        players.insert(1, players.pop())


def may_cross(wiring: Wiring, places: Places, test: Test) -> bool:
    """Return whether the test may use a link between switches. An unplaced port may."""
    cable = wiring.cable_at(test[0])
    here, there = (places.get(end) for end in test)
    return bool(cable and cable.switch) and (here is None or here != there)


def rounds(wiring: Wiring, places: Places, tests: Iterable[Test]) -> list[list[Test]]:
    """Group tests into rounds, each with at most one test that may cross between switches.

    No node is in two tests of a round, since its ports share its PCIe links.
    """
    crossing = {test: may_cross(wiring, places, test) for test in tests}
    schedule: list[list[Test]] = []
    held: list[set[str | None]] = []
    # Crossing tests first, and the others fill in beside them.
    for test in sorted(crossing, key=lambda test: not crossing[test]):
        needs = {test[0].node, test[1].node, *([None] if crossing[test] else [])}
        free = next((number for number, taken in enumerate(held) if not taken & needs), len(held))
        if free == len(held):
            schedule.append([])
            held.append(set())
        schedule[free].append(test)
        held[free] |= needs
    return schedule


def load_rounds(wiring: Wiring, places: Places) -> Iterator[LoadRound]:
    """Yield the load rounds: on the link between two switches, or else on one port.

    A direct cable can only be loaded in both directions at once.
    """
    for segment in wiring.segments:
        sides = [
            (name, ends) for name, ends in _by_switch(segment, places).items() if name and ends[1:]
        ]
        if sides[1:]:
            (here, (a, b, *_)), (there, (c, d, *_)) = sides[:2]
            link = f"the link between {here} and {there}"
            yield LoadRound(link, False, ((a, c), (b, d)))
            yield LoadRound(link, True, ((a, c), (d, b)))
            continue
        a, b, *others = segment.ends
        if others:
            yield LoadRound(f"the link to {a}", False, ((b, a), (others[0], a)))
        yield LoadRound(f"the link between {a} and {b}", True, ((a, b), (b, a)))
