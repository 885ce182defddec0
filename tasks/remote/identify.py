"""Logs in, and proves which unit has answered before it is sent a sudo password or a change."""

import re
from dataclasses import asdict
from typing import NamedTuple

import paramiko

from cluster.nodes import host_lists
from cluster.nodes.facts import hardware
from cluster.nodes.facts.hardware import Hardware
from cluster.nodes.facts.raw import Raw
from tasks.remote import login
from tasks.remote.script import Script
from tasks.remote.target import Member, Target, WrongUnit

READ_SECONDS = 10


class Identified(NamedTuple):
    script: Script  # as the login user
    hardware: Hardware


def connect(target: Target) -> Identified:
    return log_in(login.connect(target)[0], target)


def log_in(transport: paramiko.Transport, target: Target) -> Identified:
    """A connection stays with one machine, so one look holds for all that is sent over it."""
    login.log_in(transport, target)
    try:
        script = Script(transport, target, root=False)
        raw = Raw.from_json(
            script.call("gather", asdict(hardware.REQUEST) | {"timeout": READ_SECONDS})
        )
        seen = hardware.parse_hardware(raw, target.address)
        require_same_unit(target, seen, raw.text(hardware.HOSTNAME))
    except BaseException:
        transport.close()
        raise
    return Identified(script, seen)


def require_same_unit(target: Target, seen: Hardware, hostname: str) -> None:
    """A node whose hardware is not on record yet is taken on trust, unless the unit is evidently another member."""
    other = next((member for member in target.others if member.hardware.macs & seen.macs), None)
    if target.hardware.contradicts(seen):
        raise WrongUnit(target, other)
    if not target.hardware.macs and (
        other := other or _twin_named(target, host_lists.node_name(hostname, set()))
    ):
        raise WrongUnit(target, other)


def _twin_named(target: Target, name: str) -> Member | None:
    if re.fullmatch(
        rf"{re.escape(name)}(-\d+)?", target.name
    ):  # units with one host name are numbered
        return None
    return next(
        (
            other
            for other in target.others
            if (other.name, other.host_key) == (name, target.host_key)
        ),
        None,
    )
