"""Switches a cluster's watcher on and off."""

from cluster import access, audit
from cluster.models import Cluster
from cluster.models.history import Vitals, Watching
from tasks import bell


def set_watched(user: access.Person, cluster: Cluster, enabled: bool) -> None:
    """Schedules and notifications go on either way."""
    access.require(user, "operator", cluster)
    was = Watching.objects.get_or_create(cluster=cluster)[0].enabled
    Watching.objects.filter(cluster=cluster).update(enabled=enabled)
    audit.record_change(
        user, "watcher.switch", cluster, cluster, {"enabled": was}, {"enabled": enabled}
    )
    if not enabled:
        Vitals.objects.filter(node__cluster=cluster).delete()
    bell.ring()
