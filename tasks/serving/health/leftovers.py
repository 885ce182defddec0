"""Finishes stopping a model on a node that was unreachable, once that node answers again."""

from collections.abc import Collection
from contextlib import suppress

from cluster.models.jobs import ACTIVE, under_way
from cluster.models.serving import Deployment
from cluster.results import Problem
from tasks.jobs import dispatch, registry
from tasks.remote.session import session_for
from tasks.remote.stored_nodes import target_of
from tasks.serving.health.node_monitor import NodeMonitor
from tasks.serving.kinds.clear import Clear


class Leftovers:
    def __init__(self) -> None:
        self._monitors: dict[tuple[int, str], NodeMonitor] = {}  # by deployment and node

    def check_all(self, cluster_ids: Collection[int]) -> None:
        awaited: dict[tuple[int, str], NodeMonitor] = {}
        rows = Deployment.objects.filter(cluster__in=cluster_ids, uncleared__isnull=False)
        rows = rows.exclude(replaced_by__state__in=ACTIVE)  # that launch is removing them
        for deployment in rows.select_related("cluster"):
            with suppress(Problem):  # the next round asks again
                awaited |= self._clear_if_back(deployment)
        for gone in self._monitors.keys() - awaited.keys():
            self._monitors.pop(gone).stop()

    def _clear_if_back(self, deployment: Deployment) -> dict[tuple[int, str], NodeMonitor]:
        """Start the removal if a node is back. Return the monitors that are still needed."""
        cluster, own = deployment.cluster, {}
        stopping = registry.names_where(lambda kind: kind.stops_models)
        if under_way([cluster]).filter(kind__in=stopping).exists():
            return {}
        for node in cluster.nodes.filter(name__in=deployment.uncleared or ()):
            key = (deployment.pk, node.name)
            session = session_for(target_of(node))
            own[key] = self._monitors[key] = self._monitors.get(key) or NodeMonitor(session)
            own[key].session = session
        if own and not any(monitor.seen_at for monitor in own.values()):
            return own
        dispatch.enqueue(cluster, Clear(deployment=deployment.pk, leftovers=True))
        return {}
