"""Splits the ports into the two groups that a broken link between switches would explain."""

from cluster.network.wiring import End

Pair = frozenset[End]


def split(tested: set[Pair], bad: set[Pair]) -> tuple[list[End], list[End]] | None:
    """Return two groups of ports, if good pairs join each and all bad pairs lie between them.

    A group of one is a bad port, and does not count.
    """
    groups = [{end} for end in {end for pair in tested for end in pair}]
    for pair in tested - bad:
        joined = [group for group in groups if group & pair]
        groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    if (
        len(groups) != 2
        or min(map(len, groups)) < 2
        or any(pair <= group for pair in bad for group in groups)
    ):
        return None
    first, second = sorted(map(sorted, groups))
    return first, second
