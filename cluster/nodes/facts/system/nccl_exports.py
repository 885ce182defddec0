"""Finds NCCL settings in a node's own configuration and shell files.

Those files may hold tokens, so the node returns only the assignments.
"""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw

PLAIN_FILES = ("/etc/nccl.conf", "~/.nccl.conf", "/etc/environment")
_USER_FILES = ("profile", "bash_profile", "bash_login", "bashrc", "zshenv", "zprofile", "zshrc")
SHELL_FILES = (
    "/etc/profile",
    "/etc/profile.d/*.sh",
    "/etc/bash.bashrc",
    *(f"~/.{name}" for name in _USER_FILES),
)
NAMES = "NCCL_[A-Z0-9_]+|(GLOO|TP)_SOCKET_IFNAME|VLLM_HOST_IP"
_ONE = rf"({NAMES})=[-A-Za-z0-9_.,:/=^$`'" + '"]*'
# Valid for both grep -E and Python. It matches consecutive assignments, and no other word.
ASSIGNMENTS = rf"^\s*(export\s+)?{_ONE}(\s+{_ONE})*\s*"
COMMAND = "nccl settings"


class Export(NamedTuple):
    path: str
    line: int
    name: str
    value: str


def command(paths: list[str]) -> list[str]:
    return ["grep", "-aHnoE", ASSIGNMENTS, *paths]


def is_shell(path: str) -> bool:
    return not path.endswith(("nccl.conf", "/etc/environment"))


def parse_exports(raw: Raw) -> list[Export]:
    """Return the settings. In a shell's file, only those with `export` reach later programs."""
    output = raw.commands.get(COMMAND)
    rows = re.findall(r"(?m)^(/.*?):(\d{1,9}):(.*)$", output.out if output else "")
    return [
        Export(path, int(line), name, value.strip("\"'"))
        for path, line, words in rows
        if words.split()[:1] == ["export"] or not is_shell(path)
        for name, value in re.findall(r"(?<!\S)(\w+)=(\S*)", words)
    ]
