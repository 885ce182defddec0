"""Lists the layouts that suit a number of nodes, and gives each one's standard wiring."""

from collections.abc import Sequence

from cluster.network.wiring import SWITCH, Cable, End, Layout, Socket, Trunk, Wiring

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


def standard_wiring(nodes: Sequence[str], layout: Layout, switches: int = 1) -> Wiring:
    """Return a layout's wiring. Two `switches` take half of the nodes each, and are linked."""
    following = list(zip(nodes, (*nodes[1:], *nodes[:1]), strict=True))
    wanted = {
        "pair": [Cable(End(a, 0), End(b, 0)) for a, b in following[:1]],
        "ring": [Cable(End(a, 0), End(b, 1)) for a, b in following],
        "switch": [Cable(End(node, 0), switch=SWITCH) for node in nodes],
    }
    wiring = Wiring(tuple(nodes), tuple(wanted.get(layout, ())))
    if layout != "switch" or switches == 1:
        return wiring
    first = Socket(f"{SWITCH}1")
    second = Socket(f"{SWITCH}2")
    sockets = {
        End(node, 0): first if 2 * index < len(nodes) else second
        for index, node in enumerate(nodes)
    }
    return wiring.with_sockets(sockets, [Trunk(first, second)])
