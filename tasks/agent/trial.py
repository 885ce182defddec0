"""Asks netplan whether it would take a change, without making it."""

import os
import re
from collections.abc import Callable

from .basics import Call

FOLDERS = ("/lib/netplan/", "/etc/netplan/", "/run/netplan/")
# netplan 1.1 reloads systemd even with --root-dir, which would generate the node's real files anew.
OFFLINE = {"SYSTEMD_OFFLINE": "1"}


def reason(complaint: str) -> str:
    """Returns netplan's complaint without the line that it quotes above a caret, which may hold a Wi-Fi key."""
    return re.sub(r"(?m)^.*\n[ \t]*\^$|^Running in chroot.*", "", complaint).strip()


def try_netplan(call: Call, files: dict[str, str | None]) -> str:
    """Generates from a copy of the node's netplan files with these changes. Returns why netplan refuses, if it does."""
    host, root = call.host, f"/run/patchbay-trial-{os.urandom(6).hex()}"
    merged = {
        path: host.read(path) for folder in FOLDERS for path in host.glob(f"{folder}*.yaml")
    } | files
    host.make_folder(root, 0o700)
    try:
        for path, text in merged.items():
            if text is not None and path.startswith(FOLDERS):
                host.write(root + path, text)
        ran = host.run(["netplan", "generate", "--root-dir", root], env=OFFLINE)
    finally:
        host.run(["rm", "-rf", root])
    return reason(ran.err.replace(root, "")) or f"it ended with code {ran.code}" if ran.code else ""


OPERATIONS: dict[str, Callable[..., object]] = {"try_netplan": try_netplan}
