"""From the cables that are in to those that are wanted, touching the fewest plugs."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from cluster.network.layouts import standard_wiring
from cluster.network.wiring import SWITCH, Cable, End, Layout, Socket, Wiring
from cluster.results import Result


class Move(NamedTuple):
    text: str
    ends: tuple[End, ...]  # the ports to touch


def nearest(current: Wiring, layout: Layout) -> Wiring:
    """The standard wiring of these nodes that leaves most cables where they are."""
    if layout == "ring":
        return Wiring(current.nodes, standard_wiring(_ring_order(current), "ring").cables)
    if layout == "pair" and current.layout == "pair":
        return current
    if layout != "switch":
        return standard_wiring(current.nodes, layout)
    switched = [cable for cable in current.cables if cable.switch]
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
    """Follows each cable that runs from a Port 0 to a Port 1, and joins the runs that they make."""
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
    """In an order in which each port is free when its turn comes, as far as there is one."""
    stays = {cable for cable in wanted.cables if _is_in(cable, current)}
    new = [cable for cable in wanted.cables if cable not in stays]
    kept, needed = ({end for cable in cables for end in cable.ends} for cables in (stays, new))
    # A port that leads to no member may lead to storage, and is left alone unless it is needed.
    old = [c for c in current.cables if c.a not in kept and (c.b or c.switch or c.a in needed)]
    reused = _matched(old, new)
    pulled = [
        Move(f"Unplug the cable from {cable}.", cable.ends)
        for cable in old
        if cable not in reused.values()
    ]
    plugged = [
        Move(f"Plug a cable from {cable}.", cable.ends) for cable in new if cable not in reused
    ]
    shifts = {_only(was, cable): _only(cable, was) for cable, was in reused.items()}
    return [*pulled, *_shifted(shifts), *plugged]


def _is_in(cable: Cable, current: Wiring) -> bool:
    """The first node on a switch hears nobody, and so cannot tell that it is on one."""
    found = current.cable_at(cable.a)
    return bool(found and not found.b) if cable.switch else found == cable


def _only(cable: Cable, other: Cable) -> End:
    return next(end for end in cable.ends if end not in other.ends)


def _matched(old: list[Cable], new: list[Cable]) -> dict[Cable, Cable]:
    """For as many new cables as possible, an old one that becomes it when one plug is moved."""
    reused: dict[Cable, Cable] = {}

    def fits(was: Cable, cable: Cable) -> bool:
        if was.switch and cable.switch:
            return was.a.node == cable.a.node
        return bool(was.b and cable.b and set(was.ends) & set(cable.ends))

    def place(was: Cable, tried: set[Cable]) -> bool:
        nodes = {end.node for end in was.ends}
        for cable in sorted(
            new, key=lambda cable: (cable in reused, {end.node for end in cable.ends} != nodes)
        ):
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
            first = ", once you have pulled the one that is there" if target in shifts else ""
            yield Move(f"Move the plug in {source} to {target}{first}.", (source, target))


def exchange(one: End, other: End) -> str:
    if one.node == other.node:
        return (
            f"Swap the two cables in {one.node}: move the one in Port 0 to Port 1, and the other to"
            " Port 0"
        )
    return f"Exchange the plugs in {one} and {other}"


def differences(planned: Wiring, seen: Wiring) -> list[Result]:
    """A warning for each move that is still to be made, or a pass."""
    found = []
    for move in moves(seen, planned):
        nodes, keys = (
            tuple(dict.fromkeys(end.node for end in move.ends)),
            tuple(end.key for end in move.ends),
        )
        end = next((end for end in move.ends if planned.cable_at(end)), move.ends[0])
        summary = f"{end} leads to {_far_end(seen, end)}; in the plan, to {_far_end(planned, end)}."
        found.append(Result("cables.planned", "warn", nodes, summary, move.text, ends=keys))
    return found or [Result("cables.planned", "pass", planned.nodes, "The cables are as planned.")]


def _far_end(wiring: Wiring, near: End) -> str:
    cable = wiring.cable_at(near)
    if not cable:
        return "nothing"
    return next(
        (str(end) for end in cable.ends if end != near),
        "the switch" if cable.switch else "no member",
    )
