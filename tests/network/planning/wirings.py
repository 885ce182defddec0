"""Wirings, written short or drawn at random."""

from hypothesis import strategies as st

from cluster.network.layouts import standard_wiring
from cluster.network.wiring import PORTS, Cable, End, Socket, Trunk, Wiring

NAMES = tuple("abcdefghijklmnop")


def wired(nodes, *cables):
    """wired("abc", "a0 b1", "c0 sw"). Another switch is "sw2", and "?" is no member."""

    def cable(near, far):
        a = End(near[0], int(near[1]))
        if far == "?" or far.startswith("sw"):
            return Cable(a, switch=far.strip("?").replace("sw", "switch"))
        return Cable(a, End(far[0], int(far[1])))

    return Wiring(tuple(nodes), tuple(cable(*text.split()) for text in cables))


def on_two_switches(nodes):
    """Two linked switches, with half of the nodes on each."""
    first, second = Socket("switch1"), Socket("switch2")
    sockets = {
        End(node, 0): first if 2 * index < len(nodes) else second
        for index, node in enumerate(nodes)
    }
    return standard_wiring(nodes, "switch").with_sockets(sockets, [Trunk(first, second)])


@st.composite
def rings(draw):
    """Of 3 to 8, in any order and with any node turned round."""
    nodes = NAMES[: draw(st.integers(3, 8))]
    order, out = (
        draw(st.permutations(nodes)),
        {node: draw(st.sampled_from(PORTS)) for node in nodes},
    )
    onward = zip(order, (*order[1:], order[0]), strict=True)
    return Wiring(nodes, tuple(Cable(End(a, out[a]), End(b, 1 - out[b])) for a, b in onward))


@st.composite
def tangles(draw):
    """Up to 16 nodes, each port leading to another, to one of two switches, or nowhere."""
    nodes = NAMES[: draw(st.integers(2, 16))]
    free = draw(st.permutations([End(node, port) for node in nodes for port in PORTS]))
    cables = []
    while free:
        end, far = (
            free.pop(),
            draw(st.sampled_from(["node", "node", "node", "switch", "switch2", "empty"])),
        )
        if far == "node" and free:
            cables.append(Cable(end, free.pop()))
        elif far.startswith("switch"):
            cables.append(Cable(end, switch=far))
    return Wiring(nodes, tuple(cables))


wirings = st.one_of(rings(), tangles())
