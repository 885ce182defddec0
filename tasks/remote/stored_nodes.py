"""Builds a node's SSH target from its row, and stores what a connection has learnt about it."""

from collections.abc import Iterable

from django.db import transaction

from cluster import audit, vault
from cluster.models.nodes import Node
from cluster.nodes.facts.hardware import Hardware
from tasks.remote import session
from tasks.remote.target import OtherNode, Place, Target


def store_connection_facts(node: Node) -> str:
    """Store a node's hardware and present address, unless it was edited meanwhile.

    Return a sentence for the log if it has moved.
    """
    kept = session.kept_for(node.machine)
    if not (kept and kept.connection_facts):
        return ""
    seen = kept.connection_facts
    kept.connection_facts = None
    values = {**seen.found._asdict(), "hardware": seen.hardware.to_json(), "offered_host_key": ""}
    with transaction.atomic():
        unedited = Node.objects.filter(
            pk=node.pk, host_key__in=kept.target.host_keys, **seen.stored._asdict()
        )
        if not unedited.update(**values):
            return ""
        node.refresh_from_db(fields=list(values))
        if seen.found == seen.stored:
            return ""
        audit.record(
            None,
            "node.move",
            node,
            node.cluster,
            before=seen.stored._asdict(),
            after=seen.found._asdict(),
        )
    kept.retarget(kept.target)
    return (
        f"it has moved from {seen.stored.address} to {seen.found.address}, and is reached there"
        " from now on"
    )


def target_of(node: Node, loaded: Iterable[Node] | None = None) -> Target:
    """Return how to reach the node. `loaded` saves a query, and must hold its whole cluster."""
    if loaded is None:
        loaded = Node.objects.filter(cluster=node.cluster_id).defer("profile")
    others = (
        OtherNode(
            row.name,
            Place(row.address, row.port),
            row.host_key,
            row.machine,
            Hardware.from_json(row.hardware),
        )
        for row in loaded
        if row.cluster_id == node.cluster_id and row.pk != node.pk
    )
    return Target(
        name=node.name,
        address=node.address,
        port=node.port,
        user=node.user,
        host_key=node.host_key,
        password=vault.unseal(node.sealed_password),
        machine=node.machine,
        hardware=Hardware.from_json(node.hardware),
        next_host_key=node.next_host_key,
        key_is_cloned=node.key_is_cloned,
        panel_keys=tuple(node.panel_keys),
        others=tuple(others),
    )
