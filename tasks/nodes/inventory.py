"""Creates, edits and deletes stored clusters, and edits stored nodes. No node is contacted."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from cluster import access, audit, pubsub, vault
from cluster.access import Person, Role
from cluster.models.jobs import under_way
from cluster.models.nodes import Cluster, Node
from cluster.models.serving import LIVE
from cluster.nodes import host_lists
from cluster.nodes.fingerprints import fingerprint as fingerprint_of
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks import edits
from tasks.busy import Busy
from tasks.jobs import claims, dispatch, sudo

MAX_DESCRIPTION = 500


@contextmanager
def editing(user: Person, cluster: Cluster, role: Role = "operator") -> Iterator[None]:
    """Lock the cluster for an edit. Raise `Busy` while a job is changing it.

    That job has read the nodes and cables, so they must not change under it.
    """
    access.require(user, role, cluster)
    with transaction.atomic():
        cluster.lock()
        job = under_way([cluster]).filter(exclusive=True).first()
        if job:
            raise Busy(job)
        yield
    pubsub.publish()


def _description(text: str) -> str:
    text = audit.storable(tidy(text).strip())
    if len(text) > MAX_DESCRIPTION:
        raise Problem(
            "cluster.description",
            f"A description holds at most {MAX_DESCRIPTION} characters.",
            "Shorten it.",
        )
    return text


def create_cluster(user: Person, name: str, description: str = "") -> Cluster:
    access.require(user, "admin")
    name = tidy(name).strip()
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name):
        fix = "Use up to 63 letters, digits, dots, hyphens and underscores, such as lab-ring."
        raise Problem("cluster.name", f"“{name[:80]}” cannot name a cluster.", fix)
    with transaction.atomic():
        existing = Cluster.objects.filter(name__iexact=name).first()
        if existing:
            raise Problem(
                "cluster.name",
                f"There is already a cluster named {existing}.",
                "Choose another name.",
            )
        cluster = Cluster.objects.create(name=name, description=_description(description))
        after = {"name": name, **cluster_values(cluster)}
        audit.record(user, "cluster.add", cluster, cluster, after=after)
    return cluster


def cluster_values(cluster: Cluster) -> dict[str, object]:
    """Return the values that an edit can change."""
    return {"description": cluster.description}


def describe_cluster(
    user: Person, cluster: Cluster, description: str, based_on: str | None = None
) -> None:
    access.require(user, "operator", cluster)
    with transaction.atomic():
        cluster.lock()
        cluster.refresh_from_db()
        old = cluster_values(cluster)
        edits.require_unchanged(based_on, old, "cluster.edit", cluster, cluster)
        cluster.description = _description(description)
        cluster.save(update_fields=["description"])
        audit.record_change(user, "cluster.edit", cluster, cluster, old, cluster_values(cluster))


def delete_cluster(user: Person, cluster: Cluster, override: str = "") -> None:
    """Delete the cluster from the panel. Its nodes keep their configuration."""
    access.require(user, "admin", cluster)
    dispatch.cancel_unattended(user, cluster)
    with editing(user, cluster, "admin"):
        job = under_way([cluster]).first()
        if job:
            raise Busy(job)
        live = cluster.deployments.filter(state__in=LIVE)
        if live:
            raise Problem(
                "deployment.running", f"{cluster} is serving {listed(live)}.", "Stop it first."
            )
        claims.enforce_on(cluster.wiring().nodes, user, cluster, f"Delete {cluster}", override)
        before = {"nodes": list(cluster.wiring().nodes), **cluster_values(cluster)}
        audit.record(user, "cluster.delete", cluster, cluster, before=before)
        cluster.delete()


def node_values(node: Node) -> dict[str, object]:
    """Return the values that an edit can change."""
    password = "stored" if node.sealed_password else "none"
    return {"address": node.address, "port": node.port, "user": node.user, "password": password}


def edit_node(
    user: Person,
    node: Node,
    address: str | None = None,
    port: int | str | None = None,
    login: str | None = None,
    password: str | None = None,
    based_on: str | None = None,
    override: str = "",
) -> None:
    """Change how the panel reaches a node. An empty password deletes the stored one.

    The pinned host key stays, so no credential is sent to a wrong address.
    """
    with editing(user, node.cluster, "admin"):
        node.refresh_from_db()
        old = node_values(node)
        edits.require_unchanged(based_on, old, "node.edit", node, node.cluster)
        claims.enforce_on([node.name], user, node.cluster, f"Edit {node}", override)
        node.address = node.address if address is None else host_lists.read_address(address)
        node.port = node.port if port is None else host_lists.read_port(str(port))
        node.user = node.user if login is None else host_lists.read_user(login)
        if (node.address, node.port) != (old["address"], old["port"]):
            _require_own_host_key(user, node)
        if password is not None:
            sudo.check_password(password)
            node.sealed_password = vault.seal(password)
        node.save(update_fields=["address", "port", "user", "sealed_password"])
        replaced = {"password": "replaced"} if password and old["password"] == "stored" else {}
        audit.record_change(
            user, "node.edit", node, node.cluster, old, node_values(node) | replaced
        )


def _require_own_host_key(user: Person, node: Node) -> None:
    """Raise if the node shares its host key with one that the user does not administer.

    Units from one disk image share a key, so the pin would not stop a move to that node's address.
    """
    same_key = Node.objects.filter(host_key=node.host_key).exclude(
        cluster__in=access.clusters_of(user, "admin")
    )
    if same_key.exists():
        summary = (
            f"{node} shares its host key with another node,"
            " so only an admin of the panel may change its address."
        )
        raise access.Forbidden(
            "node.host_key", summary, "Ask one, and give each unit host keys of its own."
        )


def accept_host_key(user: Person, node: Node, fingerprint: str) -> None:
    """Pin the offered key, if it still has the fingerprint that the admin saw."""
    with editing(user, node.cluster, "admin"):
        access.require(user, "admin")  # it trusts another machine with the panel's own key
        if (
            not node.offered_host_key
            or fingerprint_of(node.offered_host_key) != fingerprint.strip()
        ):
            summary = f"{node} is not offering a new host key with that fingerprint."
            raise Problem("node.host_key", summary, "Revalidate, and look again.", [node.name])
        old = {"fingerprint": fingerprint_of(node.host_key)}
        new = {"fingerprint": fingerprint_of(node.offered_host_key)}
        audit.record(user, "node.accept_key", node, node.cluster, before=old, after=new)
        node.accept_offered_key()
