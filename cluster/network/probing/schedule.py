"""Which bandwidth tests to run, and which of them may run at once."""

from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from cluster.network.wiring import End, Segment, Wiring

Test = tuple[End, End]  # from, to
Places = Mapping[End, str]  # the switch that each port is on, where that is known

HOP_MICROSECONDS = 0.3  # less than any switch adds, and more than a typical latency varies
SLOW_MICROSECONDS = 10  # a direct cable takes 1.5


class Contest(NamedTuple):
    """Two tests that are meant to share a link."""

    link: str
    opposed: bool
    tests: tuple[Test, Test]


def among(wiring: Wiring, nodes: Container[str]) -> Wiring:
    """Without the cables of the others, so that a circle closes around a node that is away."""
    return Wiring(
        wiring.nodes, tuple(c for c in wiring.cables if all(end.node in nodes for end in c.ends))
    )


def recorded_places(wiring: Wiring) -> dict[End, str]:
    return {end: socket.switch for end, socket in wiring.sockets.items()}


def survey(wiring: Wiring, places: Places) -> list[Test]:
    """Latency tests that tell which ports share a switch: from each to the first, where nothing is on record."""
    unplaced = (
        s for s in wiring.segments if s.switched and s.ends[2:] and places.keys().isdisjoint(s.ends)
    )
    return [(end, segment.ends[0]) for segment in unplaced for end in segment.ends[1:]]


def surveyed_places(latencies: Mapping[Test, float]) -> dict[End, str]:
    """A second switch adds its own delay. A port that is far slower than that stays unplaced.

    If the first port is alone on its switch, all seem to be on one. No harm follows: only its own tests then cross,
    and it is in one test at a time.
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


def cover(wiring: Wiring, places: Places) -> list[Test]:
    """Each port sends to the next, in a circle. That covers every cable, and any link between switches, both ways."""
    circles = (
        [end for group in _by_switch(s, places).values() for end in group] for s in wiring.segments
    )
    return [test for ends in circles for test in pairwise((*ends, ends[0]))]


def all_pairs(wiring: Wiring) -> list[Test]:
    """Both ways between all ports that hear each other, in the order of a round-robin tournament."""
    one_way = [test for segment in wiring.segments for test in _tournament(segment.ends)]
    return [*one_way, *((target, source) for source, target in one_way)]


def _tournament(ends: tuple[End, ...]) -> Iterator[Test]:
    seats: list[End | None] = [*ends, *[None] * (len(ends) % 2)]
    for _ in seats[1:]:
        facing = zip(seats[: len(seats) // 2], reversed(seats), strict=False)
        yield from ((source, target) for source, target in facing if source and target)
        seats.insert(1, seats.pop())


def may_cross(wiring: Wiring, places: Places, test: Test) -> bool:
    """Whether it may use a link between switches. With a port whose switch is not known, it may."""
    cable = wiring.cable_at(test[0])
    here, there = (places.get(end) for end in test)
    return bool(cable and cable.switch) and (here is None or here != there)


def rounds(wiring: Wiring, places: Places, tests: Iterable[Test]) -> list[list[Test]]:
    """No node is in two tests of a round, as its ports share its PCIe links, and at most one test may cross."""
    crossing = {test: may_cross(wiring, places, test) for test in tests}
    schedule: list[list[Test]] = []
    held: list[set[str | None]] = []
    for test in sorted(
        crossing, key=lambda test: not crossing[test]
    ):  # the others fill in beside them
        needs = {test[0].node, test[1].node, *([None] if crossing[test] else [])}
        free = next((number for number, taken in enumerate(held) if not taken & needs), len(held))
        if free == len(held):
            schedule.append([])
            held.append(set())
        schedule[free].append(test)
        held[free] |= needs
    return schedule


def contests(wiring: Wiring, places: Places) -> Iterator[Contest]:
    """The load rounds: on the link between two switches, or else on one port. A cable can only be loaded each way."""
    for segment in wiring.segments:
        sides = [
            (name, ends) for name, ends in _by_switch(segment, places).items() if name and ends[1:]
        ]
        if sides[1:]:
            (here, (a, b, *_)), (there, (c, d, *_)) = sides[:2]
            link = f"the link between {here} and {there}"
            yield Contest(link, False, ((a, c), (b, d)))
            yield Contest(link, True, ((a, c), (d, b)))
            continue
        a, b, *others = segment.ends
        if others:
            yield Contest(f"the link to {a}", False, ((b, a), (others[0], a)))
        yield Contest(f"the link between {a} and {b}", True, ((a, b), (b, a)))
