"""What installs software on a node behind Patchbay's back: another apt or dpkg, and NVIDIA's firmware manager."""

import re

FIRMWARE_MANAGER = (  # its package starts it, and so does each boot
    "nvidia-spark-mlnx-firmware-manager"
)
SHOW_MANAGER = ["systemctl", "show", FIRMWARE_MANAGER, "--property=ActiveState,SubState,Job"]
LIST_LOCKS = [
    "lslocks",
    "--noheadings",
    "--raw",
    "--notruncate",
    "--output=COMMAND,PID,PATH",
]  # paths need root
APT_LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock")


def manager_runs(shown: str) -> bool:
    """Say whether the service is at work, whatever its type: a oneshot is `activating` then, and others `active`.

    One whose start is still queued counts too.
    """
    queued = re.search(r"^Job=\d", shown, re.MULTILINE)
    return bool(queued) or not re.search(r"^SubState=(dead|exited|failed)$", shown, re.MULTILINE)


def manager_failed(shown: str) -> bool:
    return "ActiveState=failed" in shown.splitlines()


def lock_holders(listing: str) -> list[str]:
    """Return the programs that hold a lock of apt or dpkg, such as `apt-get (pid 812)`."""
    rows = (line.split(" ") for line in listing.splitlines())
    return list(
        dict.fromkeys(
            f"{row[0]} (pid {row[1]})" for row in rows if len(row) == 3 and row[2] in APT_LOCKS
        )
    )
