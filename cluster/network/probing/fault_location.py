"""Tells a bad node from a bad port or cable, by the pattern across tests."""

from collections.abc import Iterator

from cluster.network.wiring import End, Wiring

Pair = frozenset[End]


def culprits(
    wiring: Wiring, tested: set[Pair], bad: set[Pair], whole_nodes: bool = True
) -> Iterator[tuple[End, ...]]:
    """The fewest places that account for all bad pairs: a node's ports, one port, or both ends of a pair.

    A place is blamed only if every test through it is bad and there are several. If all tests are bad, nothing
    stands out, and they are blamed together. So are the pairs on one switch that no single port accounts for.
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
    while (
        suspects
        and left & suspects[worst := max(suspects, key=lambda place: len(left & suspects[place]))]
    ):
        left -= suspects[worst]
        yield worst
    for segment in wiring.segments:
        hit = {end for pair in left for end in pair if end in segment.ends}
        if hit:
            yield tuple(sorted(hit))
