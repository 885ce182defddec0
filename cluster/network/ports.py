"""The state of each QSFP port, as its own node reports it."""

from collections.abc import Mapping
from typing import Literal

from cluster.network.wiring import PORTS, SWITCH, Cable, End, Wiring
from cluster.nodes.facts.network import ethtool
from cluster.nodes.facts.node import Facts, NodeFacts

# `dark` holds a cable but has no link. `off` is administratively down.
State = Literal["linked", "dark", "empty", "off", "unknown"]
States = Mapping[End, State]


def states_of(facts: Facts) -> dict[End, State]:
    """Return the state of both ports of every node. Only `ethtool` tells a dark port from an empty one."""
    return {End(name, port): _state(node, port) for name, node in facts.items() for port in PORTS}


def _state(node: NodeFacts, port: int) -> State:
    halves = [function.interface for function in node.functions.values() if function.port == port]
    if any(interface.carrier for interface in halves):
        return "linked"
    if halves and not any(interface.enabled for interface in halves):
        return "off"
    if node.is_empty(port):
        return "empty"
    return (
        "dark"
        if ethtool.parse_link(node.raw.stdout(ethtool.report_name(port)) or "").reason
        else "unknown"
    )


def dark_ends(states: States) -> list[End]:
    return [end for end, state in states.items() if state == "dark"]


def with_dark_cables(wiring: Wiring, states: States, to_switch: bool) -> Wiring:
    """Add the cables that are in but have no link. They lead to the switch, or else to something unknown."""
    ends = (
        end for end in dark_ends(states) if end.node in wiring.nodes and not wiring.cable_at(end)
    )
    cables = (Cable(end, switch=SWITCH if to_switch else "") for end in ends)
    return Wiring(wiring.nodes, (*wiring.cables, *cables), wiring.trunks)
