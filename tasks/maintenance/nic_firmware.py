"""Checks that a node's NIC runs the firmware that was written to it."""

from cluster.nodes.facts.network import nic_firmware
from cluster.nodes.facts.packages import installers
from cluster.nodes.facts.packages.installers import FIRMWARE_MANAGER
from cluster.results import Result
from tasks.remote.node import Remote


def pending(remote: Remote) -> str:
    """Return the version that the NIC loads at its next reset, if it does not run yet."""
    return nic_firmware.parse_pending(remote.run(nic_firmware.COMMAND).out)


def warnings_after_boot(remote: Remote) -> list[Result]:
    """Return the warnings for a node that has just booted, and whose firmware manager has ended."""
    name = remote.name
    warnings = []
    version = pending(remote)
    if version:
        summary = (
            f"Firmware {version} is written to the NIC of {name}, which still runs the old one."
        )
        fix = f"Reboot {name}. If this stays, shut it down and unplug the mains for a minute."
        warnings.append(Result("update.firmware", "warn", (name,), summary, fix, repair="reboot"))
    if installers.manager_failed(remote.run(installers.SHOW_MANAGER).out):
        summary = f"{FIRMWARE_MANAGER} failed on {name}, so its NIC may still have old firmware."
        fix = f"It needs a cable in. See there: sudo journalctl -u {FIRMWARE_MANAGER}"
        warnings.append(Result("update.firmware", "warn", (name,), summary, fix))
    return warnings
