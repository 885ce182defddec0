"""Builds the findings that say a model stopped because its node is off or has rebooted."""

from collections.abc import Sequence

from cluster.results import Result
from cluster.text import listed

REBOOTED = "deployment.node_rebooted"


def off(nodes: Sequence[str]) -> Result:
    """Return the finding for nodes that do not answer.

    From outside, a frozen or unplugged node looks the same.
    """
    verb, its = ("are", "their") if nodes[1:] else ("is", "its")
    summary = f"{listed(nodes)} {verb} off, or cut off from the panel."
    fix = f"Check {its} power and network cable."
    return Result("deployment.node_off", "fail", tuple(nodes), summary, fix)


def rebooted(nodes: Sequence[str]) -> Result:
    """Return the finding for nodes whose ranks ended with a reboot."""
    fix = "If nobody meant that, check the power supply, and read `journalctl -b -1 -e` there."
    return Result(REBOOTED, "fail", tuple(nodes), f"{listed(nodes)} rebooted.", fix)
