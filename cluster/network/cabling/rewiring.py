"""Lists the fewest plug moves that turn one wiring into another."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cluster.network.layouts import standard_wiring
from cluster.network.wiring import SWITCH, Cable, End, Layout, Socket, Wiring, keys_of, nodes_of
from cluster.results import Result


class Move(NamedTuple):
    text: str
    ends: tuple[End, ...]  # the ports to touch


def nearest(current: Wiring, layout: Layout) -> Wiring:
    """Return the standard wiring of these nodes that leaves most cables where they are."""
    if layout == "ring":
        return Wiring(current.nodes, standard_wiring(_ring_order(current), "ring").cables)
    if layout == "pair" and current.layout == "pair":
        return current
    if layout != "switch":
        return standard_wiring(current.nodes, layout)
    switched = current.switch_cables
    port = next((port for port, _ in Counter(cable.a.port for cable in switched).most_common(1)), 0)
    sockets = {cable.a.node: cable.socket for cable in switched}
    load = Counter(socket.switch for socket in sockets.values() if socket)
    for node in current.nodes:
        if load and node not in sockets:  # a newcomer takes the emptier of the known switches
            emptier = min(sorted(load), key=load.__getitem__)
            sockets[node] = Socket(emptier)
            load[emptier] += 1
    cables = (
        Cable(End(node, port), switch=SWITCH, socket=sockets.get(node)) for node in current.nodes
    )
    return Wiring(current.nodes, tuple(cables), current.trunks)


def _ring_order(current: Wiring) -> list[str]:
    """Order the nodes by following each cable from a Port 0 to a Port 1, chain after chain."""
    onward = {}
    for cable in current.cables:
        if cable.b and cable.a.port != cable.b.port and cable.a.node != cable.b.node:
            out, into = sorted(cable.ends, key=lambda end: end.port)
            onward[out.node] = into.node
    order: list[str] = []
    while left := [node for node in current.nodes if node not in order]:
        if order and onward.get(order[-1]) in left:
            order.append(onward[order[-1]])
            continue
        heads = [node for node in left if node not in onward.values()] or left
        near = current.neighbours(order[-1]) if order else []
        order.append(min(heads, key=lambda node: node not in near))
    return order


def moves(current: Wiring, wanted: Wiring) -> list[Move]:
    """Return the moves, in an order in which each port is free in its turn, where possible."""
    stays = {cable for cable in wanted.cables if _is_in(cable, current)}
    new = [cable for cable in wanted.cables if cable not in stays]
    kept, needed = ({end for cable in cables for end in cable.ends} for cables in (stays, new))
    # A port that leads to no other node may lead to storage, and is left alone unless it is needed.
    old = [
        cable
        for cable in current.cables
        if cable.a not in kept and (cable.b or cable.switch or cable.a in needed)
    ]
    reused = _matched(old, new)
    pulled = [
        Move(f"Unplug the cable from {cable}.", cable.ends)
        for cable in old
        if cable not in reused.values()
    ]
    plugged = [
        Move(f"Plug a cable from {cable}.", cable.ends) for cable in new if cable not in reused
    ]
    shifts = {
        _differing_end(was, cable): _differing_end(cable, was) for cable, was in reused.items()
    }
    return [*pulled, *_shifted(shifts), *plugged]


def _is_in(cable: Cable, current: Wiring) -> bool:
    """Return whether the cable is plugged in.

    The first node on a switch gets no frames from others, so any unknown end counts as the switch.
    """
    plugged = current.cable_at(cable.a)
    return bool(plugged and not plugged.b) if cable.switch else plugged == cable


def _differing_end(cable: Cable, other: Cable) -> End:
    return next(end for end in cable.ends if end not in other.ends)


def _matched(old: list[Cable], new: list[Cable]) -> dict[Cable, Cable]:
    """Match as many new cables as possible to an old one that needs only one plug moved."""
    reused: dict[Cable, Cable] = {}

    def fits(was: Cable, cable: Cable) -> bool:
        if was.switch and cable.switch:
            return was.a.node == cable.a.node
        return bool(was.b and cable.b and set(was.ends) & set(cable.ends))

    def place(was: Cable, tried: set[Cable]) -> bool:
        nodes = {end.node for end in was.ends}
        best_first = sorted(
            new, key=lambda cable: (cable in reused, set(nodes_of(cable.ends)) != nodes)
        )
        for cable in best_first:
            if cable not in tried and fits(was, cable):
                tried.add(cable)
                if cable not in reused or place(reused[cable], tried):
                    reused[cable] = was
                    return True
        return False

    for was in old:
        place(was, set())
    return reused


def _shifted(shifts: dict[End, End]) -> Iterator[Move]:
    while shifts:
        source = next(
            (source for source, target in shifts.items() if target not in shifts), min(shifts)
        )
        target = shifts.pop(source)
        if shifts.get(target) == source:
            del shifts[target]
            yield Move(f"{exchange(source, target)}.", (source, target))
        else:
            caveat = ", once you have pulled the one that is there" if target in shifts else ""
            yield Move(f"Move the plug in {source} to {target}{caveat}.", (source, target))


def exchange(first: End, other: End) -> str:
    if first.node == other.node:
        return (
            f"Swap the two cables in {first.node}:"
            " move the one in Port 0 to Port 1, and the other to Port 0"
        )
    return f"Exchange the plugs in {first} and {other}"


def differences(planned: Wiring, seen: Wiring) -> list[Result]:
    """Return a warning for each move that is still to be made, or a pass."""
    results = []
    for fix, ends in moves(seen, planned):
        end = next(filter(planned.cable_at, ends), ends[0])
        summary = f"{end} leads to {_far_end(seen, end)}; in the plan, to {_far_end(planned, end)}."
        results.append(
            Result("cables.planned", "warn", nodes_of(ends), summary, fix, ends=keys_of(ends))
        )
    return results or [
        Result("cables.planned", "pass", planned.nodes, "The cables are as planned.")
    ]


def _far_end(wiring: Wiring, near: End) -> str:
    cable = wiring.cable_at(near)
    if not cable:
        return "nothing"
    return next(
        (str(end) for end in cable.ends if end != near),
        "the switch" if cable.switch else "no other node",
    )
