"""Builds the commands and the service that turn flow control (PFC and ECN) on or off on a node."""

import json
import re
import shlex
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from cluster.network.traffic_classes import DSCPS, PRIORITY
from cluster.nodes.facts.network import dcb
from cluster.nodes.facts.raw import Raw

TRAFFIC_CLASS = "NCCL_IB_TC"

UNIT = "patchbay-lossless.service"
UNIT_PATH = f"/etc/systemd/system/{UNIT}"
INTERFACE = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}$"
_RECORD = "# Before: "

Command = list[str]


class Before(BaseModel):
    """One interface's earlier settings. The service's file keeps them, so any panel can undo."""

    pfc: bool
    dscp: dict[int, int] = Field(default_factory=dict)
    ecn_off: list[Literal["roce_np", "roce_rp"]] = []
    pause: list[Literal["rx", "tx"]] = []  # turning PFC on turns the whole port's pause off


_BEFORES = TypeAdapter(dict[Annotated[str, StringConstraints(pattern=INTERFACE)], Before])


def dscp_of(traffic_class: str) -> int | None:
    """Return the DSCP that NCCL sends with this NCCL_IB_TC, which may be hex. -1 counts as 0."""
    try:
        return max(0, int(traffic_class, 0)) >> 2
    except ValueError:
        return None


def state_of(raw: Raw, interface: str, qos: dcb.Qos) -> Before:
    return Before.model_validate(
        {
            "pfc": PRIORITY in qos.pfc,
            "dscp": {dscp: qos.dscp[dscp] for dscp in DSCPS if dscp in qos.dscp},
            "ecn_off": [
                role for role, on in dcb.ecn_switches(raw, interface, PRIORITY).items() if not on
            ],
            "pause": dcb.global_pause(raw, interface),
        }
    )


def is_set(state: Before) -> bool:
    return state.pfc and not state.ecn_off and state.dscp == dict.fromkeys(DSCPS, PRIORITY)


def _map(verb: str, interface: str, priorities: dict[int, int]) -> list[Command]:
    pairs = [f"{dscp}:{priority}" for dscp, priority in priorities.items()]
    return [["dcb", "app", verb, "dev", interface, "dscp-prio", *pairs]] if pairs else []


def _pfc(interface: str, state: str) -> Command:
    return ["dcb", "pfc", "set", "dev", interface, "prio-pfc", f"{PRIORITY}:{state}"]


def _ecn(interface: str, state: Before, value: int) -> list[Command]:
    return [
        ["sh", "-c", f"echo {value} > {dcb.ecn_path(interface, role, PRIORITY)}"]
        for role in state.ecn_off
    ]


def setting(interface: str, state: Before) -> list[Command]:
    """Return the commands that turn PFC and ECN on.

    The first DSCP entry also makes the card trust DSCP, and the driver lets an entry replace an
    older one.
    """
    return [
        *_map("add", interface, dict.fromkeys(DSCPS, PRIORITY)),
        _pfc(interface, "on"),
        *_ecn(interface, state, 1),
    ]


def undoing(interface: str, before: Before, now: Before) -> list[Command]:
    """Return the commands that bring back the earlier settings."""
    added = {dscp: priority for dscp, priority in now.dscp.items() if dscp not in before.dscp}
    replaced = {
        dscp: priority for dscp, priority in before.dscp.items() if now.dscp.get(dscp) != priority
    }
    pause = [
        word
        for direction in before.pause
        if direction not in now.pause
        for word in (direction, "on")
    ]
    return [
        *([_pfc(interface, "off")] if now.pfc and not before.pfc else []),
        *_map("del", interface, added),
        *_map("add", interface, replaced),
        *_ecn(interface, before, 0),
        *([["ethtool", "-A", interface, *pause]] if pause else []),
    ]


def unit_text(befores: dict[str, Before]) -> str:
    """Return the service that sets them at every boot. It retries, as the card may appear late."""
    record = json.dumps(
        {name: before.model_dump(exclude_defaults=True) for name, before in befores.items()}
    )
    starts = (
        f"ExecStart={shlex.join(argv)}"
        for name, before in befores.items()
        for argv in setting(name, before)
    )
    lines = (
        (
            "# Written by Patchbay."
            " To undo it, run `patchbay lossless CLUSTER --off`, or disable it and reboot."
        ),
        f"{_RECORD}{record}",
        "[Unit]",
        "Description=PFC and ECN for RoCE",
        "After=network.target",
        "",
        "[Service]",
        "Type=oneshot",
        "RemainAfterExit=yes",
        "Restart=on-failure",
        "RestartSec=15",
        *starts,
        "",
        "[Install]",
        "WantedBy=multi-user.target",
        "",
    )
    return "\n".join(lines)


def recorded(text: str) -> dict[str, Before]:
    """Return the earlier settings from the service's file. Raise ValueError if it has none."""
    record = re.search(rf"^{_RECORD}(.*)$", text, re.MULTILINE)
    return _BEFORES.validate_json(record[1] if record else "")
