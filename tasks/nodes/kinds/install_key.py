"""Puts the panel's current SSH key on each node, proves it with a new login, and only then takes the old ones off."""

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

        with (
            transaction.atomic()
        ):  # or another rotation could delete this key before any node is known to need it
            new, *retired = panel_keys.ring()
            members = run.cluster.nodes.filter(name__in=run.nodes)
            nodes = {node.name: node for node in members if is_behind(node, new.public)}
            for name, node in nodes.items():
                record(name, [new.public, *node.panel_keys])

        def install(remote: Remote) -> None:
            trust.admit_panel(remote, new.public)
            if not _admits(remote, new):
                fix = (
                    "Check that its sshd reads ~/.ssh/authorized_keys, and that only its user can write"
                    " to ~/.ssh."
                )
                raise Problem(
                    "ssh.panel_key",
                    f"{remote.name} does not accept the new key.",
                    fix,
                    [remote.name],
                )

        def revoke(remote: Remote) -> list[str]:
            """Return the panel keys that are left beside the new one."""
            held = [key for key in nodes[remote.name].panel_keys if key != new.public]
            for public in held:
                trust.revoke_panel(remote, public)
            if any(_admits(remote, key) for key in retired if key.public in held):
                summary = f"{remote.name} accepts an old key by a line that Patchbay did not write."
                raise Problem(
                    "ssh.panel_key",
                    summary,
                    "Delete that line from its ~/.ssh/authorized_keys.",
                    [remote.name],
                )
            return [key for key in trust.panel_keys_on(remote) if key != new.public]

        reached, away = run.attempt("Reach", lambda remote: remote.call("ping"), nodes)
        for name in away:
            record(name, nodes[name].panel_keys)
        proved, unproved = run.attempt("Install", install, reached)
        done, unrevoked = run.attempt("Revoke", revoke, proved)
        for name in done:
            record(name, [new.public])
        drop_spent_keys()
        run.output.installed = list(done)
        _report(run, done, away | unproved | unrevoked)


def is_behind(node: Node, current: str) -> bool:
    return any(key != current for key in node.panel_keys)


def drop_spent_keys() -> None:
    """Delete the retired keys that no node may still accept. An enrolment under way may be installing one."""
    with (
        suppress(Problem),
        vault.changing_keys(),
        transaction.atomic(),
    ):  # a rotation that holds the lock does it later
        if not Job.objects.filter(state__in=ACTIVE, kind=Enrol.kind).exists():
            panel_keys.drop_retired(
                {key for keys in Node.objects.values_list("panel_keys", flat=True) for key in keys}
            )


def _admits(remote: Remote, key: Key) -> bool:
    try:
        identify.connect(
            replace(remote.session.target, password="", private_key=key.private)
        ).script.transport.close()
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
            f"The new key works on {name}. So does a panel key that this panel has no record of:"
            f" {others}."
        )
        fix = (
            "It is another panel's, or newer than a restored backup. To revoke it, edit"
            " ~/.ssh/authorized_keys."
        )
        run.report(Result("ssh.panel_key", "warn", (name,), summary, fix))
    for name, problem in failed.items():
        summary = f"An old key of the panel may still open {name}. {problem}"
        if name in run.output.refused:
            run.report(
                Result(
                    "ssh.panel_key",
                    "fail",
                    (name,),
                    summary,
                    f"{problem.result.fix} Then rotate again.",
                )
            )
        else:
            fix = (
                "The watcher finishes this once the node answers. If the cluster is not watched,"
                " rotate again."
            )
            run.report(Result("ssh.panel_key", "warn", (name,), summary, fix))
