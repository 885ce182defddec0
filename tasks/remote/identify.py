"""Logs in, and proves which unit has answered before it is sent a sudo password or a change."""

from __future__ import annotations

import re
from typing import NamedTuple

from cluster.nodes import host_lists
from cluster.nodes.facts import hardware
from cluster.nodes.facts.hardware import Hardware
from tasks.remote import login, ssh
from tasks.remote.agent_client import AgentClient
from tasks.remote.target import OtherNode, Target, WrongUnit

READ_SECONDS = 10


class Identified(NamedTuple):
    agent: AgentClient  # as the login user
    hardware: Hardware


def connect(target: Target) -> Identified:
    return log_in(login.connect(target)[0], target)


def log_in(transport: ssh.Transport, target: Target) -> Identified:
    """Log in, and check the hardware. A connection stays with one machine, so once is enough."""
    login.log_in(transport, target)
    try:
        agent = AgentClient(transport, target, root=False)
        raw = agent.gather(hardware.REQUEST, READ_SECONDS)
        seen = hardware.parse_hardware(raw, target.address)
        require_same_unit(target, seen, raw.text(hardware.HOSTNAME))
    except BaseException:
        transport.close()
        raise
    return Identified(agent, seen)


def require_same_unit(target: Target, seen: Hardware, hostname: str) -> None:
    """Raise if another unit has answered.

    A node with no hardware on record is trusted, unless the unit is evidently another node.
    """
    other = next((node for node in target.others if node.hardware.macs & seen.macs), None)
    if target.hardware.contradicts(seen):
        raise WrongUnit(target, other)
    if not target.hardware.macs:
        other = other or _clone_named(target, host_lists.node_name(hostname, set()))
        if other:
            raise WrongUnit(target, other)


def _clone_named(target: Target, name: str) -> OtherNode | None:
    """Return the other node that has this name and the target's host key."""
    # Units that share a host name are numbered.
    if re.fullmatch(rf"{re.escape(name)}(-\d+)?", target.name):
        return None
    for other in target.others:
        if other.name == name and other.host_key == target.host_key:
            return other
    return None
