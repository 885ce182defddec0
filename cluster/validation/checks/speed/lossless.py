"""Checks that the nodes, the switch and NCCL agree on PFC, which pauses senders on a busy link."""

from collections.abc import Iterator

from cluster.network.lossless import TRAFFIC_CLASS, UNIT, UNIT_PATH, dscp_of
from cluster.network.switches.facts import Lossless
from cluster.network.wiring import End
from cluster.nodes.facts.network import dcb
from cluster.nodes.facts.system import nccl_exports
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.check import check, finding, nodes_of
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import OWN

ON_NODES = "Turn PFC on for all nodes on the Bandwidth page, or turn it off everywhere."
ON_SWITCH = (
    "Turn PFC on for the switch on the Switches page, or off for the nodes on the Bandwidth page."
)


def switched_ports(evidence: Evidence) -> list[End]:
    return [end for end, _ in evidence.ports() if evidence.on_switch(end)]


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
    if lapsed:
        summary = (
            f"PFC was turned on for {listed(lapsed)}, and is off now,"
            " as after a reload of the driver."
        )
        yield finding(
            "warn",
            lapsed,
            summary,
            f"On {listed(nodes_of(lapsed))}, run: sudo systemctl restart {UNIT}",
        )
    partly = [end for end in off if _pauses(evidence, end) and end not in lapsed]
    if partly:
        summary = (
            f"PFC is on for {listed(partly)}, but not for packets without a priority mark (DSCP"
            f" 0), which NCCL sends unless {TRAFFIC_CLASS} is set."
        )
        yield finding("warn", partly, summary, ON_NODES)
    lacking = [end for end in off if end not in (*lapsed, *partly)]
    if on and lacking:
        yield finding(
            "warn", lacking, f"PFC is off for {listed(lacking)}, and on for {listed(on)}.", ON_NODES
        )
    if len(set(on.values())) > 1:
        words = listed(f"{priority} for {end}" for end, priority in on.items())
        yield finding("warn", on, f"The nodes pause different priorities: {words}.", ON_NODES)
    without_ecn = [
        end
        for end, priority in on.items()
        for name in settings_of(evidence, end)
        if not all(dcb.ecn_switches(evidence.facts[end.node].raw, name, priority).values())
    ]
    if without_ecn:
        yield finding(
            "warn",
            without_ecn,
            "ECN, which asks senders to slow down,"
            f" is off for {listed(dict.fromkeys(without_ecn))}, although PFC is on.",
            ON_NODES,
        )


def _against_switch(evidence: Evidence, read: list[End], on: dict[End, int]) -> Iterator[Result]:
    agreed = {end: switch_agrees(evidence, end, on.get(end)) for end in read}
    ignored = [end for end in on if agreed[end] is False]
    if ignored:
        summary = (
            f"PFC is on for {listed(ignored)},"
            " but the switch does not pause that traffic on every port along its path."
        )
        yield finding("warn", ignored, summary, ON_SWITCH)
    ignoring = [end for end in read if agreed[end] is False and not _is_installed(evidence, end)]
    if ignoring and not on:
        summary = f"The switch has PFC on, and {listed(ignoring)} would ignore its pauses."
        yield finding("warn", ignoring, summary, ON_NODES)
    unmarked = [
        end
        for end in on
        if agreed[end] and not all(port.ecn for port in _switch_side(evidence, end))
    ]
    if unmarked:
        summary = (
            f"The switch pauses {listed(unmarked)},"
            " but does not first ask senders to slow down (ECN). No packets are lost either way."
        )
        yield finding("info", unmarked, summary)
    unseen = [end for end in on if agreed[end] is None]
    if unseen:
        summary = f"PFC is on for {listed(unseen)}, and the switch's PFC settings cannot be read."
        yield finding(
            "info",
            unseen,
            summary,
            "A load test, on the Bandwidth page,"
            " shows whether the switch pauses senders or drops packets.",
        )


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
        where = (
            "the nodes and the switch"
            if all(_switch_side(evidence, end) for end in ports)
            else "every node"
        )
        yield finding(
            "pass",
            evidence.facts,
            f"PFC is on for {where}, so a busy link pauses senders instead of dropping packets."
            if on
            else (
                f"PFC is off for {where}. That is fine:"
                " PFC, which pauses senders on a busy link, is optional."
            ),
        )
    unread = [end for end in ports if end not in read]
    if unread:
        expected = on or any(
            _is_installed(evidence, e) or switch_agrees(evidence, e, None) is False for e in unread
        )
        summary = f"`dcb` does not give the PFC settings of {listed(unread)}."
        yield finding(
            "unknown" if expected else "skip",
            unread,
            summary,
            "Install iproute2 5.11 or later there, which has `dcb`.",
        )
