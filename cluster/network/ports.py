"""Tells each 200G port's state from its node's facts: linked, empty, off, or without a link."""

from collections.abc import Mapping
from typing import Literal

from cluster.network.wiring import SWITCH, Cable, End, Half, Wiring, all_ports
from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.node import Facts, NodeFacts

# `dark` holds a cable but has no link. `off` is administratively down.
State = Literal["linked", "dark", "empty", "off", "unknown"]
States = Mapping[End, State]


def interfaces_of(*nodes: NodeFacts) -> dict[Half, Interface]:
    """Return the interface of each half that these nodes have."""
    return {
        Half(node.name, port, side): function.interface
        for node in nodes
        for (port, side), function in node.functions.items()
    }


def states_of(facts: Facts) -> dict[End, State]:
    """Return the state of every node's ports. Only `ethtool` tells `dark` from `empty`."""
    return {end: _state(facts[end.node], end.port) for end in all_ports(facts)}


def _state(node: NodeFacts, port: int) -> State:
    halves = node.halves_of(port)
    if any(interface.carrier for interface in halves):
        return "linked"
    if halves and not any(interface.enabled for interface in halves):
        return "off"
    if node.is_empty(port):
        return "empty"
    return "dark" if node.no_link_reason(port) else "unknown"


def cabled_without_link(states: States) -> list[End]:
    """Return the ports that hold a cable but have no link."""
    return [end for end, state in states.items() if state == "dark"]


def with_unlinked_cables(wiring: Wiring, states: States, to_switch: bool) -> Wiring:
    """Add the cables that are in but have no link, with the switch or nothing as their far end."""
    ends = (
        end
        for end in cabled_without_link(states)
        if end.node in wiring.nodes and not wiring.cable_at(end)
    )
    cables = (Cable(end, switch=SWITCH if to_switch else "") for end in ends)
    return Wiring(wiring.nodes, (*wiring.cables, *cables), wiring.trunks)
