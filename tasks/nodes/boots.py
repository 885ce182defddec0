"""Reads a node's boot id, to tell whether it has rebooted."""

from cluster.nodes.facts.identity import BOOT_FILES, parse_boot
from cluster.nodes.facts.raw import Request
from tasks.remote.node import Remote


def boot_of(remote: Remote) -> str:
    """Return a text that differs after every reboot."""
    return parse_boot(remote.gather(Request(files=BOOT_FILES)))
