"""Commands for a rank as a deployment records it, whether it is a container or a systemd unit. They need root."""

from collections.abc import Mapping
from typing import Any

Recorded = Mapping[str, Any]


def is_unit(rank: Recorded) -> bool:
    return rank.get("runner") == "systemd"


def process_id(rank: Recorded) -> list[str]:
    """Prints its main process's id; 0 or nothing once it has ended."""
    if is_unit(rank):
        return [
            "systemctl",
            "show",
            "--property=MainPID",
            "--value",
            f"{rank['container']}.service",
        ]
    return ["docker", "inspect", "--format", "{{.State.Pid}}", rank["container"]]


def kill(rank: Recorded) -> list[str]:
    """Ends it at once. Its log and its firewall rules stay until it is removed."""
    if is_unit(rank):
        return ["systemctl", "kill", "--signal=KILL", f"{rank['container']}.service"]
    return ["docker", "kill", rank["container"]]
