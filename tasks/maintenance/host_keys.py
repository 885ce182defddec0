"""Replaces the SSH host keys that cloned nodes share.

Until a new key is in use, the panel and the other nodes accept both it and the old one.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.db.models import F

from cluster import audit
from cluster.models.nodes import Node
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Request
from cluster.nodes.facts.ssh import host_keys, known_hosts
from cluster.nodes.facts.ssh.known_hosts import KeyChange
from cluster.nodes.fingerprints import fingerprint
from cluster.results import Problem, Result
from cluster.text import listed
from cluster.validation.checks.host.host_keys import cloned
from tasks.agent.host import MAX_FILE, Host
from tasks.agent.host_keys import STAGED
from tasks.jobs.run import Run, raise_any
from tasks.network import planned
from tasks.nodes import trust
from tasks.remote import login, openssh
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable

RESTART_SECONDS = 15
AGAIN = "Fix that, and run the repair again: it goes on where it stopped."


def replace(run: Run, facts: Facts, nodes: list[str]) -> None:
    """Replace these nodes' keys. `facts` must hold every node, since each learns the new keys."""
    _require_ready(run, facts, nodes)
    run.cluster.nodes.filter(name__in=cloned(facts), next_host_key="").update(
        cloned_host_key=F("host_key")
    )
    keys = run.each("Make keys", lambda remote: _stage(remote, facts), nodes)
    _store_next_keys(run, keys)
    changes = [KeyChange(_known_hosts_names(run.nodes[name], facts), keys[name]) for name in nodes]
    _rekey_known_hosts(run, "Trust new keys", facts, changes, keep_old=True)
    with run.shielded():
        done, failed = run.attempt("Install keys", lambda remote: _install_keys(run, remote), nodes)
        for name in done:
            _pin(run, run.nodes[name])
        raise_any(failed.values())
        run.prepare()
        _rekey_known_hosts(run, "Forget old keys", facts, changes, keep_old=False)
        # Patchbay's own lines may name addresses that the nodes have left.
        if run.cluster.address_plans.exists():
            trust.set_up_peer_ssh(run, facts, run.cluster.plan())
        run.each("", lambda remote: remote.call("host_keys.finish", True), nodes)
        run.cluster.nodes.filter(name__in=nodes).update(next_host_key="")
    for name in nodes:
        node = run.nodes[name]
        summary = f"{name} has host keys of its own, and {fingerprint(node.host_key)} is pinned."
        fix = (
            "On any other computer that logs in to it, forget the old key: ssh-keygen -R"
            f" {node.address}"
        )
        run.report(Result("repair.done", "pass", (name,), summary, fix))


def _require_ready(run: Run, facts: Facts, nodes: list[str]) -> None:
    away = [name for name in run.nodes if name not in facts]
    if away:
        summary = (
            f"{listed(away)} cannot be reached, and would not learn the new keys. Nothing has"
            " changed."
        )
        raise Problem("repair.refused", summary, "Switch every node on, and preview again.", away)
    for name in nodes:
        raw, node = facts[name].raw, run.nodes[name]
        certificates = host_keys.certificates(raw)
        if certificates:
            summary = (
                f"On {name}, {certificates[0]} certifies a host key, and would not fit a new one."
            )
        elif not (node.next_host_key or node.host_key in host_keys.public_keys(raw).values()):
            summary = (
                f"On {name}, the pinned key is in no /etc/ssh/ssh_host_*_key.pub, so sshd keeps it"
                " elsewhere."
            )
        else:
            continue
        fix = "Replace its keys by hand, and accept the new one on its page."
        raise Problem("repair.refused", summary, fix, [name])


def _stage(remote: Remote, facts: Facts) -> dict[str, str]:
    paths = list(host_keys.public_keys(facts[remote.name].raw))
    pairs = remote.call("host_keys.stage", True, paths=paths)
    return {host_keys.public_part(old): host_keys.public_part(new) for old, new in pairs}


def _store_next_keys(run: Run, keys: dict[str, dict[str, str]]) -> None:
    """Store the key that each node will offer. First pin one that an earlier try installed."""
    resumed = [name for name in keys if run.nodes[name].next_host_key]
    for name, offered in run.each("", _offered_key, resumed).items():
        if offered == run.nodes[name].next_host_key:
            _pin(run, run.nodes[name])
    with transaction.atomic():
        for name, new in keys.items():
            node = run.nodes[name]
            node.next_host_key = (
                node.host_key if node.host_key in new.values() else new.get(node.host_key, "")
            )
            if not node.next_host_key:
                fix = f"Delete {STAGED} on it, and preview again."
                summary = f"{name} has made no key to replace the pinned one."
                raise Problem("repair.failed", summary, fix, [name])
            node.save(update_fields=["next_host_key"])
    run.prepare()


def _offered_key(remote: Remote) -> str:
    transport, key = login.connect(remote.session.target)
    transport.close()
    return key


def _install_keys(run: Run, remote: Remote) -> None:
    """Install the new keys. If sshd does not offer them, restart it.

    OpenSSH 9.6, as in DGX OS 7, reads its keys for each connection. Later versions need a restart.
    """
    wanted = remote.session.target.next_host_key
    remote.call("host_keys.install", True)
    if _offered_key(remote) == wanted:
        return
    # Test first, since a bad configuration would keep sshd down.
    for argv in (["sshd", "-t"], ["systemctl", "try-restart", "ssh.service"]):
        failure = f"On {remote.name}, `{' '.join(argv)}` failed"
        remote.require(remote.run(argv, root=True), "repair.failed", failure, AGAIN)
    for _ in run.polls(RESTART_SECONDS, 0.2):
        with suppress(Unreachable):
            if _offered_key(remote) == wanted:
                return
    summary = f"sshd on {remote.name} does not offer the new key. Both keys are accepted for now."
    fix = f"Look at HostKey in its sshd_config. {AGAIN}"
    raise Problem("repair.failed", summary, fix, [remote.name])


@transaction.atomic
def _pin(run: Run, node: Node) -> None:
    if node.host_key == node.next_host_key:
        return
    before, after = (
        {"fingerprint": fingerprint(key)} for key in (node.host_key, node.next_host_key)
    )
    audit.record(
        run.job.started_by, "node.replace_key", node, run.cluster, before=before, after=after
    )
    planned.follow_host_key(node, node.next_host_key)
    node.host_key, node.offered_host_key = node.next_host_key, ""
    node.save(update_fields=["host_key", "offered_host_key"])


def _addresses(node: NodeFacts) -> set[str]:
    interfaces = node.interfaces.values()
    return {str(address.ip) for interface in interfaces for address in interface.routable}


def _known_hosts_names(node: Node, facts: Facts) -> set[str]:
    """Return every name under which a known_hosts file may list the node."""
    own = facts[node.name]
    port = own.raw.login["ssh_connection"].rpartition(" ")[2]
    # An address counts only if no other node holds it: every Docker bridge has the same one.
    held = {name: _addresses(other) for name, other in facts.items()}
    addresses = held.pop(node.name).difference(*held.values())
    hostnames = {node.name, own.identity.hostname} - {name for name in facts if name != node.name}
    hosts = (*hostnames, *(f"{name}.local" for name in hostnames), *addresses)
    names = {
        known_hosts.name_for(host, int(port) if port.isdecimal() else node.port) for host in hosts
    }
    return names | {openssh.settings_for(node.address, node.port, node.user).known_as}


def _rekey_known_hosts(
    run: Run, step: str, facts: Facts, changes: Sequence[KeyChange], keep_old: bool
) -> None:
    def on_node(remote: Remote) -> None:
        path = f"{facts[remote.name].raw.login['home']}/.ssh/known_hosts"
        text = remote.gather(Request(files=(path,))).files.get(path, "")
        if len(text) >= MAX_FILE:
            summary = f"On {remote.name}, {path} is larger than {MAX_FILE >> 20} MiB."
            raise Problem("repair.failed", summary, AGAIN, [remote.name])
        after = known_hosts.rekeyed(text, changes, keep_old)
        if after != text:
            remote.call("write", path=path, text=after, mode=0o600)

    run.each(step, on_node)
    settings = (
        openssh.settings_for(node.address, node.port, node.user) for node in run.nodes.values()
    )
    files = {name for setting in settings for name in setting.known_hosts_files}
    for path in sorted({Path(name).expanduser().resolve() for name in files}):
        try:
            _rekey_own_file(path, changes, keep_old)
        except OSError as error:
            if not keep_old:
                summary = f"{path} on the panel's machine could not be updated: {error.strerror}."
                fix = "Run `ssh-keygen -R` for each node there."
                run.report(Result("ssh.known_hosts", "warn", (), summary, fix))


def _rekey_own_file(path: Path, changes: Sequence[KeyChange], keep_old: bool) -> None:
    text = path.read_text(errors="surrogateescape") if path.is_file() else ""
    after = known_hosts.rekeyed(text, changes, keep_old)
    if after != text:
        Host().write(str(path), after, path.stat().st_mode & 0o777)
