"""Lists the layouts that suit a number of nodes, and gives each one's standard wiring."""

from collections.abc import Sequence

from cluster.network.wiring import SWITCH, Cable, End, Layout, Wiring

MAX_RING = 8


def layouts_for(count: int) -> list[Layout]:
    """Return the possible layouts, the recommended one first.

    Stock NCCL needs every node to be a neighbour of every other, which no ring above three gives.
    """
    if count <= 1:
        return ["single"]
    if count <= 3:
        return ["pair" if count == 2 else "ring", "switch"]
    return ["switch", "ring"] if count <= MAX_RING else ["switch"]


def standard_wiring(nodes: Sequence[str], layout: Layout) -> Wiring:
    following = list(zip(nodes, (*nodes[1:], *nodes[:1]), strict=True))
    wanted = {
        "pair": [Cable(End(a, 0), End(b, 0)) for a, b in following[:1]],
        "ring": [Cable(End(a, 0), End(b, 1)) for a, b in following],
        "switch": [Cable(End(node, 0), switch=SWITCH) for node in nodes],
    }
    return Wiring(tuple(nodes), tuple(wanted.get(layout, ())))
