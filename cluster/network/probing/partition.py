"""Splits the ports into the two groups that a broken link between switches would explain."""

from cluster.network.wiring import End, connected

Pair = frozenset[End]


def split(tested: set[Pair], bad: set[Pair]) -> tuple[list[End], list[End]] | None:
    """Return two groups of ports, if good pairs join each and all bad pairs lie between them.

    A group of one is a bad port, and does not count.
    """
    groups = connected(sorted({end for pair in tested for end in pair}), tested - bad)
    if len(groups) != 2 or min(map(len, groups)) < 2:
        return None
    if any(pair.issubset(group) for pair in bad for group in groups):
        return None
    return list(groups[0]), list(groups[1])
