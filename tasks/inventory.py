"""Edits of what is stored that touch no node."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from cluster import access, audit, hosts, vault
from cluster.access import Person, Role
from cluster.fabric import wiring
from cluster.fabric.wiring import SWITCH, End, Wiring
from cluster.fingerprints import fingerprint as fingerprint_of
from cluster.models import AddressPlan, Cable, Cluster, Job, Node
from cluster.models.jobs import under_way
from cluster.models.serving import LIVE
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks import bell, edits, history, sudo
from tasks.busy import Busy
from tasks.history.evidence import require_deletable
from tasks.sharing import claims, job_audit

MAX_DESCRIPTION = 500


@contextmanager
def editing(user: Person, cluster: Cluster, role: Role = "operator") -> Iterator[None]:
    """A running change has read the nodes and cables, so they must hold still."""
    access.require(user, role, cluster)
    with transaction.atomic():
        cluster.lock()
        job = under_way([cluster]).filter(exclusive=True).first()
        if job:
            raise Busy(job)
        yield
    bell.ring()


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
        twin = Cluster.objects.filter(name__iexact=name).first()
        if twin:
            raise Problem(
                "cluster.name", f"There is already a cluster named {twin}.", "Choose another name."
            )
        cluster = Cluster.objects.create(name=name, description=_description(description))
        audit.record(
            user, "cluster.add", cluster, cluster, after={"name": name, **cluster_values(cluster)}
        )
    bell.ring()
    return cluster


def cluster_values(cluster: Cluster) -> dict[str, object]:
    """What an edit can change."""
    return {"description": cluster.description}


def describe_cluster(
    user: Person, cluster: Cluster, description: str, based_on: str | None = None
) -> None:
    access.require(user, "operator", cluster)
    with transaction.atomic():
        cluster.lock()
        cluster.refresh_from_db()
        edits.require_unchanged(
            based_on, old := cluster_values(cluster), "cluster.edit", cluster, cluster
        )
        cluster.description = _description(description)
        cluster.save(update_fields=["description"])
        audit.record_change(user, "cluster.edit", cluster, cluster, old, cluster_values(cluster))
    bell.ring()


def delete_cluster(user: Person, cluster: Cluster, override: str = "") -> None:
    """The nodes keep their configuration."""
    access.require(user, "admin", cluster)
    history.stand_down(user, cluster)
    with editing(user, cluster, "admin"):
        job = under_way([cluster]).first()
        if job:
            raise Busy(job)
        live = cluster.deployments.filter(state__in=LIVE)
        if live:
            raise Problem(
                "deployment.running", f"{cluster} is serving {listed(live)}.", "Stop it first."
            )
        claims.respect_on(cluster.wiring().nodes, user, cluster, f"Delete {cluster}", override)
        before = {"nodes": list(cluster.wiring().nodes), **cluster_values(cluster)}
        audit.record(user, "cluster.delete", cluster, cluster, before=before)
        cluster.delete()


def node_values(node: Node) -> dict[str, object]:
    """What an edit can change."""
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
    """The pinned host key stays, so a wrong address is sent no credential. An empty password forgets the stored one."""
    with editing(user, node.cluster, "admin"):
        node.refresh_from_db()
        edits.require_unchanged(based_on, old := node_values(node), "node.edit", node, node.cluster)
        claims.respect_on([node.name], user, node.cluster, f"Edit {node}", override)
        node.address = node.address if address is None else hosts.read_address(address)
        node.port = node.port if port is None else hosts.read_port(str(port))
        node.user = node.user if login is None else hosts.read_user(login)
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
    """Units from one disk image share a host key, so the pin would not stop a move to another cluster's node."""
    twins = Node.objects.filter(host_key=node.host_key).exclude(
        cluster__in=access.clusters_of(user, "admin")
    )
    if twins.exists():
        summary = (
            f"{node} shares its host key with another machine, so only an admin of the panel may"
            " move it."
        )
        raise access.Forbidden(
            "node.host_key", summary, "Ask one, and give each unit host keys of its own."
        )


def accept_host_key(user: Person, node: Node, fingerprint: str) -> None:
    """Takes the fingerprint that the admin saw, in case yet another key has been offered since."""
    with editing(user, node.cluster, "admin"):
        access.require(user, "admin")  # it trusts another machine with the panel's own key
        if (
            not node.offered_host_key
            or fingerprint_of(node.offered_host_key) != fingerprint.strip()
        ):
            summary = f"{node} is not offering a new host key with that fingerprint."
            raise Problem("node.host_key", summary, "Revalidate, and look again.", [node.name])
        old, new = (
            {"fingerprint": fingerprint_of(key)} for key in (node.host_key, node.offered_host_key)
        )
        audit.record(user, "node.accept_key", node, node.cluster, before=old, after=new)
        node.accept_offered_key()


def _free_end(current: Wiring, text: str) -> End:
    parts = re.fullmatch(r"(.+?)\s*(?::|\sport)\s*([01])", text.strip(), re.IGNORECASE)
    node = next(
        (name for name in current.nodes if parts and name.lower() == parts[1].lower()), None
    )
    if not (parts and node):
        fix = f"Write a node ({listed(current.nodes)}) and port 0 or 1, like spark1:0."
        raise Problem("cable.end", f"“{text[:80]}” is no port of this cluster.", fix)
    end = End(node, int(parts[2]))
    cable = current.cable_at(end)
    if cable:
        raise Problem(
            "cable.end", f"{end} already holds a cable ({cable}).", "Remove that one first.", [node]
        )
    return end


def add_cable(user: Person, cluster: Cluster, a: str, b: str, override: str = "") -> None:
    with editing(user, cluster):
        current = cluster.wiring()
        near = _free_end(current, a)
        far = None if b.strip().lower() == SWITCH else _free_end(current, b)
        if far and far.node == near.node:
            raise Problem(
                "cable.end", f"A cable cannot join {near.node} to itself.", "Choose another node."
            )
        cable = wiring.Cable(near, far, "" if far else SWITCH)
        claims.respect_on(
            [end.node for end in cable.ends], user, cluster, f"Add the cable {cable}", override
        )
        cluster.set_wiring(Wiring(current.nodes, (*current.cables, cable)))
        audit.record(user, "cable.add", cable, cluster, after={"ends": cable.to_json()})


def remove_cable(user: Person, cable: Cable, override: str = "") -> None:
    with editing(user, cable.cluster):
        nodes = [end.node for end in cable.as_wiring().ends]
        claims.respect_on(nodes, user, cable.cluster, f"Remove the cable {cable}", override)
        audit.record(
            user, "cable.remove", cable, cable.cluster, before={"ends": cable.as_wiring().to_json()}
        )
        cable.delete()
        cable.cluster.mark_changed()


def delete_job(user: Person, job: Job) -> None:
    access.require(user, "admin", job.cluster)
    if job.is_active:
        raise Busy(job)
    with transaction.atomic():
        require_deletable(job)
        before = {"state": job.state, "started by": job.started_by and job.started_by.username}
        audit.record(user, "job.delete", job_audit.name_of(job), job.cluster, before=before)
        job.delete()
    bell.ring()


def plan_values(cluster: Cluster) -> dict[str, object]:
    """What an edited address plan replaces."""
    plan = cluster.plan()
    return (
        {"MTU": plan.mtu, **{str(half): str(address) for half, address in plan.addresses.items()}}
        if plan
        else {}
    )


def require_plan_unchanged(cluster: Cluster, based_on: str | None) -> None:
    """An edited plan names every address, so one begun before another's apply would undo that."""
    if based_on and based_on != edits.version(current := plan_values(cluster)):
        last = (
            cluster.jobs.filter(kind__in=("apply", "rollback")).select_related("started_by").first()
        )
        summary = (
            f"{(last and last.started_by) or 'Somebody'} changed the address plan after you"
            " opened it."
        )
        raise edits.Conflict(summary, current, edits.version(current))


def undoable(cluster: Cluster) -> AddressPlan | None:
    """The last apply that changed something, unless it has been rolled back or all its nodes have left."""
    last = cluster.address_plans.exclude(change="").order_by("-pk").first()
    return last if last and not last.rolled_back_at and last.changed_members() else None
