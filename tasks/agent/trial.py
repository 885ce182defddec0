"""Asks netplan whether it would accept a change, without making it."""

import os
import re

from .basics import Call, by_name

FOLDERS = ("/lib/netplan/", "/etc/netplan/", "/run/netplan/")
# netplan 1.1 reloads systemd even with --root-dir, which would regenerate the node's real files.
OFFLINE = {"SYSTEMD_OFFLINE": "1"}


def reason(complaint: str) -> str:
    """Return netplan's error without the line that it quotes, which may hold a Wi-Fi key."""
    return re.sub(r"(?m)^.*\n[ \t]*\^$|^Running in chroot.*", "", complaint).strip()


def try_netplan(call: Call, files: dict[str, str | None]) -> str:
    """Run netplan on a changed copy of its files. Return why it refuses, or an empty text."""
    host = call.host
    root = f"/run/patchbay-trial-{os.urandom(6).hex()}"
    present = {path: host.read(path) for folder in FOLDERS for path in host.glob(f"{folder}*.yaml")}
    host.make_folder(root, 0o700)
    try:
        for path, text in (present | files).items():
            if text is not None and path.startswith(FOLDERS):
                host.write(root + path, text)
        ran = host.run(["netplan", "generate", "--root-dir", root], env=OFFLINE)
    finally:
        host.run(["rm", "-rf", root])
    if not ran.code:
        return ""
    return reason(ran.err.replace(root, "")) or f"it ended with code {ran.code}"


OPERATIONS = by_name("", try_netplan)
