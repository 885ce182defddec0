"""Judges a wiring, and says which cable to add or move."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product

from cluster.network.cabling.rewiring import exchange
from cluster.network.wiring import Cable, End, Wiring, all_ports, keys_of, nodes_of
from cluster.results import Result
from cluster.text import counted, listed

FORCE_PORTS = "force the switch's ports to 200G: breakout cables do not negotiate a speed."


def advise(wiring: Wiring, no_link: Sequence[End] = ()) -> list[Result]:
    """Judge a wiring. `no_link` are the ports that hold a cable but have no link."""
    findings = [
        *_loops(wiring),
        *_gaps_or_dead_links(wiring, no_link),
        *_wrong_ports(wiring),
        *_unknown_ends(wiring),
    ]
    if not any(finding.is_problem for finding in findings):
        findings.insert(0, Result("cables.layout", "pass", wiring.nodes, describe(wiring)))
    return findings


def describe(wiring: Wiring) -> str:
    count = len(wiring.nodes)
    switches = wiring.switch_count
    other = f"{count} nodes joined by {counted(len(wiring.cables), 'cable')}."
    if switches:
        direct = counted(sum(not segment.switched for segment in wiring.segments), "direct cable")
        switched = len(wiring.switched_nodes)
        other = f"{count} nodes, of which {switched} are on a switch, with {direct}."
    return {
        "single": "A single node needs no cable.",
        "pair": f"A pair, joined by {counted(len(wiring.segments), 'cable')}.",
        "ring": f"A ring of {count}: {', '.join(wiring.cable_order)}.",
        "switch": f"{count} nodes on {'a switch' if switches < 2 else f'{switches} switches'}.",
        "other": other,
    }[wiring.layout]


def move(wiring: Wiring, wrong: End) -> str:
    """Return the instruction to move the cable in this port to the node's other port."""
    other = End(wrong.node, 1 - wrong.port)
    if wiring.cable_at(other):
        return exchange(wrong, other)
    return f"Move the cable in {wrong.node}'s Port {wrong.port} to Port {other.port}"


def _loops(wiring: Wiring) -> Iterator[Result]:
    for cable in wiring.cables:
        if cable.b and cable.b.node == cable.a.node:
            summary = f"A cable joins {cable.a.node}'s two ports to each other."
            yield Result(
                "cables.loop", "fail", (cable.a.node,), summary, "Plug one end into another node."
            )


def _gaps_or_dead_links(wiring: Wiring, no_link: Sequence[End]) -> Iterator[Result]:
    """Yield why nodes are cut off. One whose cable is in needs a link, not another cable."""
    gaps = list(_gaps(wiring))
    cut_off = {node for gap in gaps if gap.status == "fail" for node in gap.nodes}
    ends = [end for end in no_link if end.node in cut_off]
    nodes = nodes_of(ends)
    if ends:
        verb = "each hold" if ends[1:] else "holds"
        summary = f"{listed(ends)} {verb} a cable, but no link comes up."
        fix = (
            f"If it leads to a switch, {FORCE_PORTS} Otherwise push the far end in,"
            " and switch that unit on."
        )
        yield Result("cables.missing", "fail", nodes, summary, fix, ends=keys_of(ends))
    for gap in gaps:
        rest = tuple(node for node in gap.nodes if node not in nodes)
        if rest == gap.nodes:
            yield gap
        elif rest and not wiring.segments:
            yield replace(gap, nodes=rest, summary=f"No cable joins {listed(rest)} to the others.")


def _gaps(wiring: Wiring) -> Iterator[Result]:
    loose = _open_ends(wiring)
    if loose:
        summary = f"The ring is open: no cable links {listed(loose)}."
        fix = f"Plug a cable from {' to '.join(map(str, loose))}, or push it in again."
        why = "Nodes that share no cable cannot serve one model together."
        yield Result("cables.missing", "warn", nodes_of(loose), summary, fix, why, keys_of(loose))
    elif len(wiring.islands) > 1 and wiring.segments:
        yield from _islands(wiring)
    elif len(wiring.islands) > 1:
        summary = f"No cable joins {listed(wiring.nodes)}."
        fix = (
            "Plug the cables in, and push each until it clicks."
            f" If they are in and lead to a switch, {FORCE_PORTS}"
        )
        yield Result("cables.missing", "fail", wiring.nodes, summary, fix)


def _free_ports(wiring: Wiring, nodes: tuple[str, ...]) -> list[End]:
    return [end for end in all_ports(nodes) if end not in wiring.ends]


def _open_ends(wiring: Wiring) -> list[End]:
    """Return the two free ports of a chain that one more cable would make a ring."""
    is_chain = (
        len(wiring.islands) == 1
        and wiring.layout == "other"
        and not any(segment.switched for segment in wiring.segments)
    )
    return sorted(_free_ports(wiring, wiring.nodes), key=lambda end: end.port) if is_chain else []


def _islands(wiring: Wiring) -> Iterator[Result]:
    """Yield a fix for each cut-off group. Each builds on the last, so no port is named twice."""
    main, *others = sorted(wiring.islands, key=wiring.switched_nodes.isdisjoint)
    extended, joined = wiring, main
    for island in others:
        fix, cable = _join(extended, joined, island)
        if cable:
            kept = (other for other in extended.cables if not set(other.ends) & set(cable.ends))
            extended = Wiring(wiring.nodes, (*kept, cable))
            joined = (*joined, *island)
            loose = _open_ends(extended)
            if loose:
                fix += f" Another, from {loose[0]} to {loose[1]}, closes the ring."
        summary = f"No cable joins {listed(island)} to {listed(main)}."
        yield Result("cables.missing", "fail", island, summary, fix)


def _join(
    wiring: Wiring, main: tuple[str, ...], island: tuple[str, ...]
) -> tuple[str, Cable | None]:
    """Return the instruction that joins the island to the main group, and the cable it adds."""
    switched = wiring.switch_cables
    near = _free_ports(wiring, main)
    far = _free_ports(wiring, island)
    if wiring.switched_nodes.intersection(island):
        fix = (
            "They are on a switch of their own."
            " Join the two switches by a 200G cable, and bring its ports up."
        )
        return fix, None
    isolated = next(filter(wiring.cable_at, far), None)
    if switched and isolated:
        fix = (
            f"{isolated} has a link, but no other node answers on it."
            " Move its cable to their switch, or join the two switches."
        )
        return fix, None
    if switched and far:
        end = min(far, key=lambda end: end.port != switched[0].a.port)
        cable = Cable(end, switch=switched[0].switch)
    elif near and far:
        cable = Cable(*min(product(near, far), key=lambda pair: pair[0].port == pair[1].port))
    elif not (near or far or switched):
        swap = exchange(End(main[0], 1), End(island[0], 1))
        return f"{swap}, which makes one ring of the two.", None
    else:
        full = main if far else island
        opened = next(
            cable for cable in reversed(wiring.cables) if cable.b and cable.a.node in full
        )
        target = "the switch" if switched else (near or far)[0]
        fix = f"Every port of {listed(full)} is taken. Move the plug in {opened.b} to {target}."
        return fix, None
    already = f" If it is in already, {FORCE_PORTS}" if cable.switch else ""
    return f"Plug a cable from {cable}, and push it in until it clicks.{already}", cable


def misplaced(wiring: Wiring) -> list[End]:
    """Return one port of each node that differs from the standard wiring, for the fewest nodes."""
    if wiring.layout == "ring":
        order = wiring.cable_order
        ahead = dict(zip(order, (*order[1:], order[0]), strict=True))
        against = [node for node in order if wiring.neighbours(node)[0] != ahead[node]]
        along = [node for node in order if node not in against]
        return [End(node, 0) for node in min(against, along, key=len)]
    if wiring.layout == "switch" and len(wiring.segments) == 1:
        usual = Counter(end.port for end in wiring.ends).most_common(1)[0][0]
        return [end for end in wiring.ends if end.port != usual]
    return []


def _reversed_stretches(wiring: Wiring) -> list[tuple[End, End]]:
    """Return the outer ports of each stretch of a ring that is wired the other way round.

    Exchanging their plugs turns the whole stretch. No fix moves fewer plugs, since each of the two
    cables joins ports of the same number.
    """
    wrong = {end.node for end in misplaced(wiring)}
    start = next(index for index, node in enumerate(wiring.cable_order) if node not in wrong)
    order = (*wiring.cable_order[start:], *wiring.cable_order[:start])
    stretches = (
        list(stretch) for is_wrong, stretch in groupby(order, wrong.__contains__) if is_wrong
    )

    def outer(stretch: list[str]) -> tuple[End, End]:
        inner = {
            end
            for segment in wiring.segments
            if all(end.node in stretch for end in segment.ends)
            for end in segment.ends
        }
        first, last = (end for end in all_ports(stretch) if end not in inner)
        return first, last

    return [outer(stretch) for stretch in stretches]


def _wrong_ports(wiring: Wiring) -> Iterator[Result]:
    def finding(ends: tuple[End, ...], summary: str, fix: str, why: str) -> Result:
        fix += ". Or leave it: Patchbay can give addresses to this wiring too."
        return Result("cables.cage", "warn", nodes_of(ends), summary, fix, why, keys_of(ends))

    if wiring.layout == "ring":
        for first, last in _reversed_stretches(wiring):
            summary = f"{first.node}'s cables are in each other's ports."
            if first.node != last.node:
                summary = f"The ring runs the other way round from {first.node} to {last.node}."
            why = "Ring recipes expect every cable to run from a Port 0 to the next node's Port 1."
            yield finding((first, last), summary, exchange(first, last), why)
        return
    for end in misplaced(wiring):
        summary = (
            f"{end.node} reaches the switch by Port {end.port},"
            f" and the others by Port {1 - end.port}."
        )
        why = "Many recipes name one interface for all nodes."
        yield finding(tuple(all_ports([end.node])), summary, move(wiring, end), why)


def _unknown_ends(wiring: Wiring) -> Iterator[Result]:
    for cable in wiring.cables:
        if not cable.b and cable.a not in wiring.ends:
            summary = (
                f"{cable.a} has a link, but no other node answers on it."
                " Patchbay leaves that port alone."
            )
            fix = "If it leads to another unit, add that one as a node."
            yield Result(
                "cables.stranger", "info", (cable.a.node,), summary, fix, ends=(cable.a.key,)
            )
