"""Rotates the panel's SSH key. An old key is kept for as long as a node may accept it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit, panel_keys, pubsub, vault
from cluster.models.jobs import ACTIVE, Job, last_job
from cluster.models.nodes import Cluster, Node
from cluster.nodes.fingerprints import fingerprint
from cluster.results import Problem
from cluster.text import listed
from tasks.jobs import dispatch
from tasks.nodes.kinds.install_key import InstallKey, drop_unused_keys, has_old_key

MAX_KEYS = 4  # on one node. sshd allows six tries at a login
RETRY = timedelta(hours=1)  # for a node that answered and still did not take the key


@dataclass(frozen=True)
class State:
    fingerprint: str
    behind: list[dict[str, str]]  # the nodes that may accept an earlier key, each with its cluster
    jobs: list[int]  # those that are installing the key

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def all_nodes() -> QuerySet[Node]:
    return Node.objects.select_related("cluster").order_by("cluster__name", "number")


def state(user: access.Person) -> State:
    access.require(user, "admin")
    current = panel_keys.current().public
    behind = [
        {"cluster": node.cluster.name, "node": node.name}
        for node in all_nodes()
        if has_old_key(node, current)
    ]
    jobs = (
        Job.objects.filter(state__in=ACTIVE, kind=InstallKey.kind)
        .order_by("pk")
        .values_list("pk", flat=True)
    )
    return State(fingerprint(current), behind, list(jobs))


def rotate(user: access.Person) -> State:
    """Make a new key, and start a job on each cluster to install it.

    Where a cluster is busy, the watcher starts the job later.
    """
    access.require(user, "admin")
    assert isinstance(user, User)
    with vault.changing_keys():
        _record_key_on_nodes(panel_keys.current().public)
        started = _replace_and_start_jobs(user)
    drop_unused_keys()
    pubsub.publish()
    return started


@transaction.atomic
def _replace_and_start_jobs(user: User) -> State:
    """Replace the key and queue its jobs, with every cluster locked.

    Without the lock the watcher could start a job first, and the user would not see its results.
    """
    for cluster in Cluster.objects.order_by("pk"):
        cluster.lock()
    before = {"fingerprint": fingerprint(panel_keys.current().public)}
    after = {"fingerprint": fingerprint(panel_keys.replace().public)}
    audit.record(user, "ssh_key.rotate", panel_keys.KEY_FILE, before=before, after=after)
    current = state(user)
    jobs = []
    for cluster in Cluster.objects.filter(name__in={row["cluster"] for row in current.behind}):
        with suppress(Problem):  # it is busy
            jobs.append(dispatch.enqueue(cluster, InstallKey(), user).pk)
    return State(current.fingerprint, current.behind, jobs)


@transaction.atomic
def _record_key_on_nodes(key: str) -> None:
    """Record the key on nodes that list none: it is the only one that the panel has had."""
    nodes = list(Node.objects.all())
    full = [node.name for node in nodes if len(node.panel_keys) >= MAX_KEYS]
    if full:
        summary = f"{listed(full)} did not finish the last {MAX_KEYS - 1} rotations."
        fix = "See why in the last job that installed the key, and fix that."
        raise Problem("ssh.panel_key", summary, fix, full)
    unrecorded = [node.pk for node in nodes if not node.panel_keys]
    Node.objects.filter(pk__in=unrecorded).update(panel_keys=[key])


def retry_install(cluster: Cluster, answered: Mapping[str, datetime]) -> None:
    """Start the job if a node with an old key has answered the watcher since the last try."""
    current = panel_keys.current().public
    nodes = cluster.nodes.filter(name__in=answered).only("cluster", "name", "panel_keys")
    behind = {node.name: answered[node.name] for node in nodes if has_old_key(node, current)}
    last = last_job(cluster, InstallKey.kind) if behind else None
    if last:
        if not last.ended_at:
            return
        waiting = (
            InstallKey.output_of(last).refused if timezone.now() - last.ended_at < RETRY else []
        )
        behind = {
            name: at for name, at in behind.items() if at > last.ended_at and name not in waiting
        }
    if behind:
        with suppress(Problem):  # it is busy, and the next round asks again
            dispatch.enqueue(cluster, InstallKey())
