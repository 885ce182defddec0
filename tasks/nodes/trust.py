"""Installs and removes SSH keys on nodes: the panel's key, and the nodes' keys for each other."""

import re

from cluster import panel_keys
from cluster.network.peer_ssh import Peer, ssh_files
from cluster.network.plan import Plan
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Request
from cluster.nodes.fingerprints import fingerprint
from cluster.results import Result
from tasks.jobs.run import Run
from tasks.remote.node import Remote

PEERS = "Patchbay: the cluster's other nodes"


def _set_panel_block(remote: Remote, key: str, lines: list[str]) -> None:
    """Write a block labelled by the key, so that two panels do not overwrite each other's."""
    remote.call(
        "trust.set_block",
        name="authorized_keys",
        label=f"Patchbay: panel {fingerprint(key)[7:15]}",
        lines=lines,
    )


def authorize_panel(remote: Remote, key: str) -> None:
    _set_panel_block(remote, key, [f"{key} patchbay-panel"])


def panel_keys_on(remote: Remote) -> list[str]:
    """Return the keys that any Patchbay panel has put on the node."""
    text = "\n".join(remote.gather(Request(files=("~/.ssh/authorized_keys",))).files.values())
    return re.findall(r"(?m)^(ssh-ed25519 [A-Za-z0-9+/]{68}) patchbay-panel$", text)


def revoke_panel(remote: Remote, key: str) -> None:
    _set_panel_block(remote, key, [])


def remove_from_node(remote: Remote) -> None:
    """Remove all keys and SSH settings that Patchbay has put on the node."""
    for name in ssh_files([]):
        remote.call("trust.set_block", name=name, label=PEERS, lines=[])
    remote.call("trust.drop_key")
    for key in reversed(panel_keys.ring()):
        revoke_panel(remote, key.public)


def set_up_peer_ssh(run: Run, facts: Facts, plan: Plan | None, dry_run: bool = False) -> list[str]:
    """Let these nodes log in to each other. Return those that changed, or would change.

    A failure is only a warning.
    """
    create = len(facts) > 1 and not dry_run
    keys, failed = run.attempt(
        "", lambda remote: remote.call("trust.own_key", create=create), facts
    )
    peers = {name: _peer(run, facts, plan, name, key) for name, key in keys.items()}

    def write(remote: Remote) -> bool:
        files = ssh_files([peer for name, peer in peers.items() if name != remote.name])
        differed = [
            remote.call("trust.set_block", name=name, label=PEERS, lines=lines, dry_run=dry_run)
            for name, lines in files.items()
        ]
        return any(differed)

    changed, unwritten = run.attempt("" if dry_run else "Node-to-node SSH", write, peers)
    for name, problem in (failed | unwritten).items():
        summary = f"Node-to-node SSH is not set up. {problem}"
        run.report(Result("ssh.peers", "warn", (name,), summary, "Fix that, and apply again."))
    return [name for name, differed in changed.items() if differed]


def _peer(run: Run, facts: Facts, plan: Plan | None, name: str, key: str | None) -> Peer:
    node, node_facts = run.nodes[name], facts[name]
    held = (address for half in node_facts.fabric_interfaces for address in half.routable)
    fabric = plan.on(name).values() if plan else held
    addresses = (*fabric, *(node_facts.management.routable if node_facts.management else ()))
    # The port that sshd listens on. The panel may use a tunnel's.
    port = node_facts.raw.login["ssh_connection"].rpartition(" ")[2]
    public = re.match(r"[a-z0-9@.-]+ [A-Za-z0-9+/=]+", key or "")
    return Peer(
        name=name,
        user=node.user,
        port=int(port) if port.isdecimal() else node.port,
        addresses=tuple(str(address.ip) for address in addresses),
        host_key=node.host_key,
        public_key=public[0] if public else "",
        next_host_key=node.next_host_key,
    )
