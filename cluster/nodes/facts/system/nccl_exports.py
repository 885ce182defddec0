"""NCCL settings in a host's own files. Those files may hold tokens, so the node returns only the assignments."""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw

PLAIN_FILES = ("/etc/nccl.conf", "~/.nccl.conf", "/etc/environment")
SHELL_FILES = (
    *("/etc/profile", "/etc/profile.d/*.sh", "/etc/bash.bashrc"),
    *(
        f"~/.{name}"
        for name in (
            "profile",
            "bash_profile",
            "bash_login",
            "bashrc",
            "zshenv",
            "zprofile",
            "zshrc",
        )
    ),
)
NAMES = "NCCL_[A-Z0-9_]+|(GLOO|TP)_SOCKET_IFNAME|VLLM_HOST_IP"
_ONE = rf"({NAMES})=[-A-Za-z0-9_.,:/=^$`'" + '"]*'
# The same to grep -E and to Python. It takes a run of such assignments, and ends before any other word.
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
    """In a shell's file, an assignment without `export` reaches no program that is started later."""
    output = raw.commands.get(COMMAND)
    return [
        Export(path, int(line), name, value.strip("\"'"))
        for path, line, words in re.findall(
            r"^(/.*?):(\d{1,9}):(.*)$", output.out if output else "", re.MULTILINE
        )
        if words.split()[:1] == ["export"] or not is_shell(path)
        for name, value in re.findall(r"(?<!\S)(\w+)=(\S*)", words)
    ]
