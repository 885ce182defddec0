"""Stores what a new connection has shown of a node: its hardware, and the address at which it was found."""

from django.db import transaction

from cluster import audit
from cluster.models.nodes import Node
from tasks import pubsub
from tasks.remote import session


def store(node: Node) -> str:
    """Update the row and `node`. Return a sentence if the node has moved. An edit made meanwhile wins."""
    kept = session.kept_for(node.machine)
    if not (kept and (seen := kept.sighting)):
        return ""
    kept.sighting = None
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
    pubsub.publish()
    return (
        f"it has moved from {seen.stored.address} to {seen.found.address}, and is reached there"
        " from now on"
    )
