"""The job that installs the panel's current SSH key on each node.

It takes the old keys off only after a login with the new one has worked.
"""

from contextlib import suppress
from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction

from cluster import panel_keys, vault
from cluster.models.jobs import ACTIVE, Job
from cluster.models.nodes import Cluster, Node
from cluster.nodes.fingerprints import fingerprint
from cluster.panel_keys import Key
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.jobs.kind import JobKind
from tasks.jobs.output import JobOutput
from tasks.jobs.registry import register
from tasks.jobs.run import Run
from tasks.nodes import trust
from tasks.nodes.kinds.enrol import Enrol
from tasks.remote import identify
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable


class InstallKeyOutput(JobOutput):
    installed: list[str] = []
    refused: list[str] = []


@register("install_key")
class InstallKey(JobKind[InstallKeyOutput]):
    """Puts the panel's current key on the nodes that lack it, and takes the earlier ones off."""

    label = "Install the panel's new SSH key"
    role = "admin"
    changes_cluster = True
    uses_sudo = False

    def held_nodes(self, cluster: Cluster, user: User | None) -> list[str]:
        return []

    def run(self, run: Run[InstallKeyOutput]) -> None:
        def record(name: str, keys: list[str]) -> None:
            run.cluster.nodes.filter(name=name).update(panel_keys=list(dict.fromkeys(keys)))

        # In one transaction, or another rotation could delete this key before any node needs it.
        with transaction.atomic():
            new, *retired = panel_keys.ring()
            stored = run.cluster.nodes.filter(name__in=run.nodes)
            nodes = {node.name: node for node in stored if has_old_key(node, new.public)}
            for name, node in nodes.items():
                record(name, [new.public, *node.panel_keys])

        def install(remote: Remote) -> None:
            trust.authorize_panel(remote, new.public)
            if not _accepts(remote, new):
                fix = (
                    "Check that its sshd reads ~/.ssh/authorized_keys,"
                    " and that only its user can write to ~/.ssh."
                )
                summary = f"{remote.name} does not accept the new key."
                raise Problem("ssh.panel_key", summary, fix, [remote.name])

        def revoke(remote: Remote) -> list[str]:
            """Return the panel keys that are left beside the new one."""
            old_keys = [key for key in nodes[remote.name].panel_keys if key != new.public]
            for public in old_keys:
                trust.revoke_panel(remote, public)
            if any(_accepts(remote, key) for key in retired if key.public in old_keys):
                summary = f"{remote.name} accepts an old key by a line that Patchbay did not write."
                fix = "Delete that line from its ~/.ssh/authorized_keys."
                raise Problem("ssh.panel_key", summary, fix, [remote.name])
            return [key for key in trust.panel_keys_on(remote) if key != new.public]

        reached, away = run.attempt("Connect", lambda remote: remote.call("ping"), nodes)
        for name in away:
            record(name, nodes[name].panel_keys)
        installed, not_installed = run.attempt("Install key", install, reached)
        done, unrevoked = run.attempt("Remove old keys", revoke, installed)
        for name in done:
            record(name, [new.public])
        drop_unused_keys()
        run.output.installed = list(done)
        _report(run, done, away | not_installed | unrevoked)


def has_old_key(node: Node, current: str) -> bool:
    return any(key != current for key in node.panel_keys)


def drop_unused_keys() -> None:
    """Delete the retired keys that no node may still accept.

    It does nothing while nodes are being added, since that job may be installing one.
    """
    # If a rotation holds the lock, that rotation deletes them later.
    with suppress(Problem), vault.changing_keys(), transaction.atomic():
        if not Job.objects.filter(state__in=ACTIVE, kind=Enrol.kind).exists():
            by_node = Node.objects.values_list("panel_keys", flat=True)
            panel_keys.drop_retired({key for keys in by_node for key in keys})


def _accepts(remote: Remote, key: Key) -> bool:
    target = replace(remote.session.target, password="", private_key=key.private)
    try:
        identify.connect(target).agent.transport.close()
    except Problem as problem:
        if problem.result.check == "node.login":
            return False
        raise
    return True


def _report(
    run: Run[InstallKeyOutput], done: dict[str, list[str]], failed: dict[str, Problem]
) -> None:
    run.output.refused = [
        name for name, problem in failed.items() if not isinstance(problem, Unreachable)
    ]
    clean = [name for name, others in done.items() if not others]
    if clean or not (done or failed):
        summary = (
            f"The new key works on {listed(clean)}, and no old one does."
            if clean
            else "No node has an old key."
        )
        run.report(Result("ssh.panel_key", "pass", tuple(clean), summary))
    for name in done.keys() - clean:
        others = listed(map(fingerprint, done[name]))
        summary = (
            f"The new key works on {name}."
            f" So does a panel key that this panel has no record of: {others}."
        )
        fix = (
            "It is another panel's, or newer than a restored backup."
            " To revoke it, edit ~/.ssh/authorized_keys."
        )
        run.report(Result("ssh.panel_key", "warn", (name,), summary, fix))
    for name, problem in failed.items():
        summary = f"An old key of the panel may still log in to {name}. {problem}"
        if name in run.output.refused:
            fix = f"{problem.result.fix} Then rotate again."
            run.report(Result("ssh.panel_key", "fail", (name,), summary, fix))
        else:
            fix = (
                "The watcher finishes this once the node answers."
                " If the cluster is not watched, rotate again."
            )
            run.report(Result("ssh.panel_key", "warn", (name,), summary, fix))
