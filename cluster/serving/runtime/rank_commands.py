"""Builds the commands that find a rank's process id and kill it, under Docker or systemd."""

from collections.abc import Mapping
from typing import Any

Recorded = Mapping[str, Any]


def is_unit(rank: Recorded) -> bool:
    return rank.get("runner") == "systemd"


def process_id(rank: Recorded) -> list[str]:
    """Return a command that prints its main process's id, or 0 or nothing once it has ended."""
    if is_unit(rank):
        unit = f"{rank['container']}.service"
        return ["systemctl", "show", "--property=MainPID", "--value", unit]
    return ["docker", "inspect", "--format", "{{.State.Pid}}", rank["container"]]


def kill(rank: Recorded) -> list[str]:
    """Return a command that ends it at once. Its log and firewall stay until it is removed."""
    if is_unit(rank):
        return ["systemctl", "kill", "--signal=KILL", f"{rank['container']}.service"]
    return ["docker", "kill", rank["container"]]
