"""Switches a cluster's watcher on and off."""

from cluster import access, audit, pubsub
from cluster.models.monitoring import Vitals, WatcherState
from cluster.models.nodes import Cluster


def set_watched(user: access.Person, cluster: Cluster, enabled: bool) -> None:
    """Switch polling on or off. Schedules and their alerts go on either way."""
    access.require(user, "operator", cluster)
    was = WatcherState.objects.get_or_create(cluster=cluster)[0].enabled
    WatcherState.objects.filter(cluster=cluster).update(enabled=enabled)
    audit.record_change(
        user, "watcher.switch", cluster, cluster, {"enabled": was}, {"enabled": enabled}
    )
    if not enabled:
        Vitals.objects.filter(node__cluster=cluster).delete()
    pubsub.publish()
