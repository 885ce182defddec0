"""Tells a bad node from a bad port or cable, by which tests failed."""

from collections.abc import Iterator

from cluster.network.wiring import End, Wiring

Pair = frozenset[End]


def culprits(
    wiring: Wiring, tested: set[Pair], bad: set[Pair], whole_nodes: bool = True
) -> Iterator[tuple[End, ...]]:
    """Yield the fewest places that explain the bad pairs: a node's ports, one port, or a pair.

    A place is blamed only if it has several tests and all are bad. If every test is bad, all ports
    are blamed together. So are the pairs on one switch that no single port explains.
    """
    ends = sorted({end for pair in tested for end in pair})
    if bad and bad == tested:
        yield tuple(ends)
        return
    places: list[tuple[End, ...]] = [(end,) for end in ends]
    if whole_nodes:
        places += list(
            dict.fromkeys(tuple(other for other in ends if other.node == end.node) for end in ends)
        )
    through = {place: {pair for pair in tested if pair & set(place)} for place in places}
    suspects = {place: pairs for place, pairs in through.items() if len(pairs) > 1 and pairs <= bad}
    left = set(bad)
    while suspects:
        worst = max(suspects, key=lambda place: len(left & suspects[place]))
        if not left & suspects[worst]:
            break
        left -= suspects[worst]
        yield worst
    for segment in wiring.segments:
        hit = {end for pair in left for end in pair if end in segment.ends}
        if hit:
            yield tuple(sorted(hit))
