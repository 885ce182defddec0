"""Writes the lines that a node's ~/.ssh needs to reach the other nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from cluster.nodes.facts.ssh import known_hosts

KEY_PATH = "~/.ssh/id_patchbay"
# Ssh drops these once any key is named.
DEFAULT_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")


class Peer(NamedTuple):
    name: str
    user: str
    port: int
    addresses: tuple[str, ...]
    host_key: str
    public_key: str  # empty while it has none
    next_host_key: str = ""  # while its keys are being replaced


def ssh_files(others: Sequence[Peer]) -> dict[str, list[str]]:
    """Return the lines for each file.

    Name resolution is left alone, so `ssh NAME` still works while the 200G network is down.
    """
    config, known = [], []
    for peer in others:
        names = (peer.name, f"{peer.name}.local", *peer.addresses)
        config += [f"Host {' '.join(names)}", f'  User "{peer.user}"', f"  Port {peer.port}"]
        config += [f"  IdentityFile {path}" for path in (KEY_PATH, *DEFAULT_KEYS)]
        patterns = ",".join(known_hosts.name_for(name, peer.port) for name in names)
        known += [
            f"{patterns} {key}" for key in dict.fromkeys((peer.host_key, peer.next_host_key)) if key
        ]
    return {
        "authorized_keys": [
            f"{peer.public_key} patchbay-{peer.name}" for peer in others if peer.public_key
        ],
        "known_hosts": known,
        # `Host *` ends the last entry, so that lines added below belong to no peer.
        "config": [*config, "Host *"] if config else [],
    }
