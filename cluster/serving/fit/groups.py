"""Lists the ways to divide a whole cluster into cabled groups, such as four plus a pair."""

from cluster.network.wiring import Wiring
from cluster.results import Problem
from cluster.serving.placement import Group, choose

# Head counts are nearly always divisible by these and seldom by three, five or six.
SIZES = (8, 4, 2, 1)
WORDS = {1: "one", 2: "two", 3: "three", 4: "four", 8: "eight"}

Split = tuple[Group, ...]


def splits(wiring: Wiring) -> list[Split]:
    """Return the ways to divide all the nodes into groups that are cabled together."""
    candidates = (_split(wiring, SIZES[start:]) for start in range(len(SIZES) - 1))
    return [split for split in dict.fromkeys(candidates) if 1 < len(split) < len(wiring.nodes)]


def described(split: Split) -> str:
    """Describe a split, such as "four plus a pair"."""
    sizes = [len(group.nodes) for group in split]
    return " plus ".join(_several(sizes.count(size), size) for size in dict.fromkeys(sizes))


def _several(count: int, size: int) -> str:
    if count == 1:
        return "a pair" if size == 2 else WORDS[size]
    plural = {1: "alone", 2: "pairs"}.get(size, f"{WORDS[size]}s")
    return f"{WORDS.get(count, count)} {plural}"


def _split(wiring: Wiring, sizes: tuple[int, ...]) -> Split:
    groups: list[Group] = []
    taken: set[str] = set()
    for size in sizes:
        while group := _idle_group(wiring, size, taken):
            groups.append(group)
            taken.update(group.nodes)
    return tuple(groups)


def _idle_group(wiring: Wiring, size: int, taken: set[str]) -> Group | None:
    try:
        group = choose(wiring, size, busy=taken)
    except Problem:
        return None
    return group if taken.isdisjoint(group.nodes) else None
