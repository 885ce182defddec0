"""Checks that the nodes, the switch and NCCL agree on PFC, which pauses senders on a busy link."""

from collections.abc import Iterator

from cluster.network.lossless import TRAFFIC_CLASS, UNIT, UNIT_PATH, dscp_of
from cluster.network.switches.facts import Lossless
from cluster.network.wiring import End, nodes_of
from cluster.nodes.facts.network import dcb
from cluster.nodes.facts.system import nccl_exports
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import check, finding, if_any
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import OWN

ON_NODES = "Turn PFC on for all nodes on the Bandwidth page, or turn it off everywhere."
ON_SWITCH = (
    "Turn PFC on for the switch on the Switches page, or off for the nodes on the Bandwidth page."
)


def switched_ports(evidence: Evidence) -> list[End]:
    return [end for end in evidence.ports if evidence.on_switch(end)]


def settings_of(evidence: Evidence, end: End) -> dict[str, dcb.Qos]:
    """Return each half's PFC settings by interface, or nothing unless both could be read."""
    settings = {}
    for half in evidence.linked(end).values():
        qos = dcb.parse_qos(evidence.facts[end.node].raw, half.name)
        if not qos:
            return {}
        settings[half.name] = qos
    return settings


def priority_of(evidence: Evidence, end: End, dscp: int = 0) -> int | None:
    """Return the pausing priority on which both halves send packets of this DSCP, if any."""
    priorities = {qos.lossless_priority(dscp) for qos in settings_of(evidence, end).values()}
    return priorities.pop() if len(priorities) == 1 else None


def _switch_side(evidence: Evidence, end: End) -> list[Lossless]:
    """Return the settings of the node's switch port, then those of any link to another switch.

    The list is empty if that switch was not read.
    """
    plugged_into = evidence.wiring.sockets.get(end)
    facts = evidence.switch_facts.get(plugged_into.switch) if plugged_into else None
    if not (plugged_into and plugged_into.port and facts) or facts.trouble:
        return []
    onwards = (
        socket.port
        for trunk in evidence.wiring.trunks
        for socket in trunk
        if socket.switch == plugged_into.switch
    )
    return [facts.lossless(port) for port in (plugged_into.port, *onwards) if port]


def switch_agrees(evidence: Evidence, end: End, priority: int | None) -> bool | None:
    """Say whether the switch pauses DSCP 0 as the node does, or None if that is not known."""
    ports = _switch_side(evidence, end)
    if not ports:
        return None
    if priority is None:
        return not ports[0].pfc
    return all(priority in port.pfc and port.trusts_dscp and 0 in port.dscp for port in ports)


def _pauses(evidence: Evidence, end: End) -> bool:
    return any(qos.pfc for qos in settings_of(evidence, end).values())


def _is_installed(evidence: Evidence, end: End) -> bool:
    unit = evidence.facts[end.node].raw.text(UNIT_PATH)
    return any(f" dev {half.name} " in unit for half in evidence.linked(end).values())


def _on_nodes(evidence: Evidence, read: list[End], on: dict[End, int]) -> Iterator[Result]:
    off = [end for end in read if end not in on]
    lapsed = [end for end in off if _is_installed(evidence, end)]
    wording = "PFC was turned on for {}, and is off now, as after a reload of the driver."
    fix = f"On {listed(nodes_of(lapsed))}, run: sudo systemctl restart {UNIT}"
    yield from if_any("warn", lapsed, wording, fix)

    partly = [end for end in off if _pauses(evidence, end) and end not in lapsed]
    wording = (
        "PFC is on for {}, but not for packets without a priority mark (DSCP 0),"
        f" which NCCL sends unless {TRAFFIC_CLASS} is set."
    )
    yield from if_any("warn", partly, wording, ON_NODES)

    if on:
        lacking = [end for end in off if end not in (*lapsed, *partly)]
        wording = f"PFC is off for {{}}, and on for {listed(on)}."
        yield from if_any("warn", lacking, wording, ON_NODES)
    if len(set(on.values())) > 1:
        words = listed(f"{priority} for {end}" for end, priority in on.items())
        yield finding("warn", on, f"The nodes pause different priorities: {words}.", ON_NODES)

    without_ecn = [
        end
        for end, priority in on.items()
        for name in settings_of(evidence, end)
        if not all(dcb.ecn_switches(evidence.facts[end.node].raw, name, priority).values())
    ]
    wording = "ECN, which asks senders to slow down, is off for {}, although PFC is on."
    yield from if_any("warn", without_ecn, wording, ON_NODES)


def _against_switch(evidence: Evidence, read: list[End], on: dict[End, int]) -> Iterator[Result]:
    agreed = {end: switch_agrees(evidence, end, on.get(end)) for end in read}
    differing = [end for end in read if agreed[end] is False]
    if not on:
        ignoring = [end for end in differing if not _is_installed(evidence, end)]
        wording = "The switch has PFC on, and {} would ignore its pauses."
        yield from if_any("warn", ignoring, wording, ON_NODES)

    wording = (
        "PFC is on for {}, but the switch does not pause that traffic on every port along its path."
    )
    yield from if_any("warn", (end for end in on if end in differing), wording, ON_SWITCH)

    unmarked = [
        end for end in on if agreed[end] and not all(p.ecn for p in _switch_side(evidence, end))
    ]
    wording = (
        "The switch pauses {}, but does not first ask senders to slow down (ECN)."
        " No packets are lost either way."
    )
    yield from if_any("info", unmarked, wording)

    wording = "PFC is on for {}, and the switch's PFC settings cannot be read."
    fix = (
        "A load test, on the Bandwidth page,"
        " shows whether the switch pauses senders or drops packets."
    )
    yield from if_any("info", (end for end in on if agreed[end] is None), wording, fix)


def _against_nccl(evidence: Evidence, on: dict[End, int]) -> Iterator[Result]:
    for end, priority in on.items():
        for export in nccl_exports.parse_exports(evidence.facts[end.node].raw):
            dscp = dscp_of(export.value) if export.name == TRAFFIC_CLASS else None
            if dscp is not None and priority_of(evidence, end, dscp) != priority:
                summary = (
                    f"On {end.node}, {TRAFFIC_CLASS}={export.value} ({export.path},"
                    f" line {export.line}) sends NCCL's traffic as DSCP {dscp},"
                    " outside the priority that pauses."
                )
                yield finding("warn", [end], summary, "Take that line out.")


@check(
    "lossless.agree",
    "The nodes and the switch agree on PFC, which pauses senders instead of dropping packets.",
    "PFC lets a busy switch pause senders instead of dropping packets."
    " It is optional, but works only if the nodes and the switch pause the same traffic.",
    ("congestion",),
    lambda evidence: bool(switched_ports(evidence)),
    rule=(
        "On a switch. PFC may be off everywhere."
        " Otherwise warns unless every node and every switch port that can be read pauses the"
        f" priority of DSCP 0, ECN is on, and no node's {TRAFFIC_CLASS} leaves that priority."
    ),
    source=OWN,
)
def agree(evidence: Evidence) -> Iterator[Result]:
    ports = switched_ports(evidence)
    read = [end for end in ports if settings_of(evidence, end)]
    on = {end: priority for end in read if (priority := priority_of(evidence, end)) is not None}
    results = [
        *_on_nodes(evidence, read, on),
        *_against_switch(evidence, read, on),
        *_against_nccl(evidence, on),
    ]
    yield from results
    if read == ports and not results:
        sees_switch = all(_switch_side(evidence, end) for end in ports)
        where = "the nodes and the switch" if sees_switch else "every node"
        summary = (
            f"PFC is off for {where}. That is fine:"
            " PFC, which pauses senders on a busy link, is optional."
        )
        if on:
            summary = (
                f"PFC is on for {where}, so a busy link pauses senders instead of dropping packets."
            )
        yield finding("pass", evidence.facts, summary)
    unread = [end for end in ports if end not in read]
    expected = on or any(
        _is_installed(evidence, end) or switch_agrees(evidence, end, None) is False
        for end in unread
    )
    wording = "`dcb` does not give the PFC settings of {}."
    fix = "Install iproute2 5.11 or later there, which has `dcb`."
    yield from if_any("unknown" if expected else "skip", unread, wording, fix)
