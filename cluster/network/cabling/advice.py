"""What to do about a wiring: which end to move where, or which cable is missing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from cluster.network.cabling.rewiring import exchange
from cluster.network.wiring import PORTS, Cable, End, Wiring
from cluster.results import Result
from cluster.text import counted, listed

FORCE_PORTS = "force the switch's ports to 200G: breakouts do not negotiate."


def advise(wiring: Wiring, dark: Sequence[End] = ()) -> list[Result]:
    """Judge a wiring. `dark` are the ports that hold a cable but have no link."""
    findings = [*_loops(wiring), *_gaps_or_dark(wiring, dark), *_cages(wiring), *_strangers(wiring)]
    if not any(finding.is_problem for finding in findings):
        findings.insert(0, Result("cables.layout", "pass", wiring.nodes, describe(wiring)))
    return findings


def describe(wiring: Wiring) -> str:
    count, boxes = len(wiring.nodes), wiring.switch_count
    direct = counted(sum(not segment.switched for segment in wiring.segments), "direct cable")
    switched = len({cable.a.node for cable in wiring.cables if cable.switch})
    other = f"{count} nodes, of which {switched} are on a switch, with {direct}." if boxes else ""
    return {
        "single": "A single unit needs no cable.",
        "pair": f"A pair, joined by {counted(len(wiring.segments), 'cable')}.",
        "ring": f"A ring of {count}: {', '.join(wiring.cable_order)}.",
        "switch": f"{count} nodes on {'a switch' if boxes < 2 else f'{boxes} switches'}.",
        "other": other or f"{count} nodes joined by {counted(len(wiring.cables), 'cable')}.",
    }[wiring.layout]


def move(wiring: Wiring, wrong: End) -> str:
    """How to get the cable in this port into the node's other port."""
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


def _gaps_or_dark(wiring: Wiring, dark: Sequence[End]) -> Iterator[Result]:
    """A node that is cut off though its cable is in needs a link, not another cable."""
    gaps = list(_gaps(wiring))
    cut_off = {node for gap in gaps if gap.status == "fail" for node in gap.nodes}
    ends = [end for end in dark if end.node in cut_off]
    nodes = tuple(dict.fromkeys(end.node for end in ends))
    if ends:
        summary = (
            f"{listed(ends)} {'each hold' if ends[1:] else 'holds'} a cable, but no link comes up."
        )
        fix = (
            f"If it leads to a switch, {FORCE_PORTS} Otherwise push the far end in, and switch that"
            " unit on."
        )
        yield Result(
            "cables.missing", "fail", nodes, summary, fix, ends=tuple(end.key for end in ends)
        )
    for gap in gaps:
        if set(gap.nodes).isdisjoint(nodes):
            yield gap
        elif not wiring.segments and (
            rest := tuple(node for node in gap.nodes if node not in nodes)
        ):
            yield replace(gap, nodes=rest, summary=f"No cable joins {listed(rest)} to the others.")


def _gaps(wiring: Wiring) -> Iterator[Result]:
    if len(wiring.islands) > 1 and not wiring.segments:
        fix = (
            "Plug the cables in, and push each until it clicks. If they are in and lead to a"
            f" switch, {FORCE_PORTS}"
        )
        yield Result(
            "cables.missing", "fail", wiring.nodes, f"No cable joins {listed(wiring.nodes)}.", fix
        )
    elif len(wiring.islands) > 1:
        yield from _islands(wiring)
    elif loose := _open_ends(wiring):
        yield Result(
            "cables.missing",
            "warn",
            tuple(end.node for end in loose),
            f"The ring is open: no cable links {listed(loose)}.",
            f"Plug a cable from {' to '.join(map(str, loose))}, or push it in again.",
            "Nodes that share no cable cannot serve one model together.",
            tuple(end.key for end in loose),
        )


def _free(wiring: Wiring, nodes: tuple[str, ...]) -> list[End]:
    return [
        End(node, port) for node in nodes for port in PORTS if End(node, port) not in wiring.ends
    ]


def _open_ends(wiring: Wiring) -> list[End]:
    """Of a chain that one more cable would make a ring."""
    is_chain = (
        len(wiring.islands) == 1
        and wiring.layout == "other"
        and not any(s.switched for s in wiring.segments)
    )
    return sorted(_free(wiring, wiring.nodes), key=lambda end: end.port) if is_chain else []


def _islands(wiring: Wiring) -> Iterator[Result]:
    """Each fix counts on those before it, so that no port is named twice."""
    on_switch = {cable.a.node for cable in wiring.cables if cable.switch}
    main, *others = sorted(wiring.islands, key=on_switch.isdisjoint)
    mended, joined = wiring, main
    for island in others:
        fix, cable = _join(mended, joined, island)
        if cable:
            kept = (other for other in mended.cables if not set(other.ends) & set(cable.ends))
            mended, joined = Wiring(wiring.nodes, (*kept, cable)), (*joined, *island)
            loose = _open_ends(mended)
            if loose:
                fix += f" Another, from {loose[0]} to {loose[1]}, closes the ring."
        yield Result(
            "cables.missing",
            "fail",
            island,
            f"No cable joins {listed(island)} to {listed(main)}.",
            fix,
        )


def _join(
    wiring: Wiring, main: tuple[str, ...], island: tuple[str, ...]
) -> tuple[str, Cable | None]:
    """What to do, and the cable that it adds."""
    switched = [cable for cable in wiring.cables if cable.switch]
    near, far = _free(wiring, main), _free(wiring, island)
    if any(cable.a.node in island for cable in switched):
        return (
            (
                "They are on a switch of their own. Join the two switches by a 200G cable, and"
                " bring its ports up."
            ),
            None,
        )
    if switched and (deaf := next(filter(wiring.cable_at, far), None)):
        return (
            (
                f"{deaf} has a link, but hears no member. Move its cable to their switch, or join"
                " the two switches."
            ),
            None,
        )
    if switched and far:
        cable = Cable(
            min(far, key=lambda end: end.port != switched[0].a.port), switch=switched[0].switch
        )
    elif near and far:
        cable = Cable(
            *min(((a, b) for a in near for b in far), key=lambda pair: pair[0].port == pair[1].port)
        )
    elif not (near or far or switched):
        return (
            f"{exchange(End(main[0], 1), End(island[0], 1))}, which makes one ring of the two.",
            None,
        )
    else:
        closed = island if not far else main
        opened = next(
            cable for cable in reversed(wiring.cables) if cable.b and cable.a.node in closed
        )
        target = "the switch" if switched else (near or far)[0]
        return (
            f"Every port of {listed(closed)} is taken. Move the plug in {opened.b} to {target}.",
            None,
        )
    already = f" If it is in already, {FORCE_PORTS}" if cable.switch else ""
    return f"Plug a cable from {cable}, and push it in until it clicks.{already}", cable


def misplaced(wiring: Wiring) -> list[End]:
    """One end of each node that differs from the standard wiring, chosen so that the fewest nodes must change."""
    if wiring.layout == "ring":
        order = wiring.cable_order
        ahead = dict(zip(order, (*order[1:], order[0]), strict=True))
        against = [node for node in order if wiring.neighbours(node)[0] != ahead[node]]
        return [
            End(node, 0)
            for node in min(against, [node for node in order if node not in against], key=len)
        ]
    if wiring.layout == "switch" and len(wiring.segments) == 1:
        usual = Counter(end.port for end in wiring.ends).most_common(1)[0][0]
        return [end for end in wiring.ends if end.port != usual]
    return []


def reversed_runs(wiring: Wiring) -> list[tuple[End, End]]:
    """The outer ports of each stretch of a ring that is wired the other way round.

    Exchanging their plugs turns the whole stretch. No way moves fewer, since each of the two cables joins like ports.
    """
    wrong = {end.node for end in misplaced(wiring)}
    start = next(index for index, node in enumerate(wiring.cable_order) if node not in wrong)
    order = (*wiring.cable_order[start:], *wiring.cable_order[:start])
    runs = (list(run) for is_wrong, run in groupby(order, wrong.__contains__) if is_wrong)

    def outer(run: list[str]) -> tuple[End, End]:
        inner = {
            end for s in wiring.segments if all(end.node in run for end in s.ends) for end in s.ends
        }
        first, last = (
            End(node, port) for node in run for port in PORTS if End(node, port) not in inner
        )
        return first, last

    return [outer(run) for run in runs]


def _cages(wiring: Wiring) -> Iterator[Result]:
    def finding(ends: tuple[End, ...], summary: str, fix: str, why: str) -> Result:
        nodes, keys = tuple(dict.fromkeys(end.node for end in ends)), tuple(end.key for end in ends)
        fix += ". Or keep the wiring: Patchbay addresses it as it is."
        return Result("cables.cage", "warn", nodes, summary, fix, why, keys)

    if wiring.layout == "ring":
        for first, last in reversed_runs(wiring):
            summary = f"{first.node}'s cables are in each other's ports."
            if first.node != last.node:
                summary = f"The ring runs the other way round from {first.node} to {last.node}."
            why = "Ring recipes expect every cable to run from a Port 0 to the next node's Port 1."
            yield finding((first, last), summary, exchange(first, last), why)
        return
    for end in misplaced(wiring):
        summary = (
            f"{end.node} reaches the switch by Port {end.port}, and the others by Port"
            f" {1 - end.port}."
        )
        why = "Many recipes name one interface for all nodes."
        yield finding(tuple(End(end.node, port) for port in PORTS), summary, move(wiring, end), why)


def _strangers(wiring: Wiring) -> Iterator[Result]:
    for cable in wiring.cables:
        if not cable.b and cable.a not in wiring.ends:
            summary = (
                f"{cable.a} has a link, but no other member is heard on it. Patchbay leaves that"
                " port alone."
            )
            fix = "If it leads to another unit, add that one as a node."
            yield Result(
                "cables.stranger", "info", (cable.a.node,), summary, fix, ends=(cable.a.key,)
            )
