"""The watcher's round: claim clusters, store what the lookouts saw, and start or announce what is due."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from django.db import IntegrityError, connection
from django.utils import timezone

from cluster.models.monitoring import Vitals, WatcherState
from cluster.models.nodes import Cluster, Node
from cluster.results import Problem
from cluster.validation.history.watched_facts import WatchedFacts
from tasks import pace, pubsub
from tasks.health import monitor
from tasks.monitoring import schedules
from tasks.monitoring.alerts import Alerts
from tasks.monitoring.node_poller import Look, NodePoller
from tasks.monitoring.revalidation import Revalidation
from tasks.monitoring.unrecorded_alerts import UnrecordedAlerts
from tasks.nodes import panel_key
from tasks.remote import session, stored_nodes
from tasks.remote.stored_nodes import target_of
from tasks.remote.target import HostKeyChanged
from tasks.serving.health.rounds import DeploymentMonitors


class Watcher:
    def __init__(self, worker_id: int) -> None:
        self.worker_id = worker_id
        self._keepers = DeploymentMonitors()
        self._alerts: dict[int, Alerts] = defaultdict(Alerts)  # by cluster
        self._revalidations: dict[int, Revalidation] = defaultdict(Revalidation)
        self._lookouts: dict[
            int, tuple[NodePoller, datetime | None]
        ] = {}  # by node; and when a job last reached it

    def watch(self) -> None:
        unrecorded = UnrecordedAlerts()
        while True:
            try:
                unrecorded.announce(self._signs(), self._keepers.dead())
                self.go_round()
            except Exception as error:
                monitor.log_failure("the watcher could not make its round", error)
                connection.close()
            time.sleep(pace.LOOK)

    def _signs(self) -> dict[str, WatchedFacts]:
        """Return what each node showed at its last look. It reads no database."""
        looks = {
            f"{one.target.name} ({one.target.address})": one.latest
            for one, _ in self._lookouts.values()
        }
        return {name: look.signs for name, look in looks.items() if look and look.signs}

    def go_round(self) -> None:
        claimed = self._claim()
        nodes = list(
            Node.objects.filter(
                cluster__in=[
                    watcher_state.cluster_id for watcher_state in claimed if watcher_state.enabled
                ]
            )
        )
        for gone in self._lookouts.keys() - {node.pk for node in nodes}:
            _dismiss(self._lookouts.pop(gone)[0])
        looks = {node: look for node in nodes if (look := self._look_at(node))}
        with suppress(IntegrityError):  # a node was removed just now
            _store(looks)
        for watcher_state in claimed:
            try:
                own = {
                    node.name: look
                    for node, look in looks.items()
                    if node.cluster_id == watcher_state.cluster_id
                }
                alerts = self._alerts[watcher_state.cluster_id]
                alerts.announce(watcher_state, own)
                if own:
                    self._revalidations[watcher_state.cluster_id].attend(
                        watcher_state, own, alerts.has_news(watcher_state)
                    )
                schedules.start_due(watcher_state.cluster)
                panel_key.catch_up(
                    watcher_state.cluster,
                    {name: look.at for name, look in own.items() if not look.problem},
                )
            except Exception as error:
                monitor.log_failure(
                    f"the watcher could not attend to {watcher_state.cluster}", error
                )
        self._keepers.go_round([watcher_state.cluster_id for watcher_state in claimed])

    def _claim(self) -> list[WatcherState]:
        """A cluster is its worker's until that worker's row goes, which frees it for another."""
        for cluster in Cluster.objects.filter(watcher_state__worker=None):
            WatcherState.objects.get_or_create(cluster=cluster)
            WatcherState.objects.filter(cluster=cluster, worker=None).update(worker=self.worker_id)
        return list(WatcherState.objects.filter(worker=self.worker_id).select_related("cluster"))

    def _look_at(self, node: Node) -> Look | None:
        """A refused login is tried again only once its details are edited, or a job has got in."""
        stored_nodes.store_sighting(node)
        try:
            target = target_of(node)
        except Problem as problem:
            return Look(timezone.now(), None, problem=problem)
        lookout, seen_at = self._lookouts.get(node.pk, (None, None))
        look = lookout.latest if lookout else None
        refused = bool(look and look.refused)
        if lookout is None or lookout.target != target or (refused and node.seen_at != seen_at):
            if lookout:
                lookout.stop()
            lookout, look = NodePoller(session.session_for(target)), None
        lookout.session = session.session_for(target)  # enrolling it again replaces the kept one
        self._lookouts[node.pk] = lookout, node.seen_at
        if look and isinstance(look.problem, HostKeyChanged) and not node.offered_host_key:
            Node.objects.filter(pk=node.pk, host_key=target.host_key).update(
                offered_host_key=look.problem.offered
            )
            pubsub.publish()
        return look


def _dismiss(lookout: NodePoller) -> None:
    """No connection stays open to a node that is no member any more."""
    lookout.stop()
    if not Node.objects.filter(machine=lookout.target.machine).exists():
        session.drop(lookout.target)
        lookout.session.close()


def _store(looks: dict[Node, Look]) -> None:
    """One write, and no ring: only the pages that show these figures ask for them."""
    now = timezone.now()  # trouble holds until the next look, but an answer grows old
    rows = [
        Vitals(
            node=node,
            at=now if look.problem else look.at,
            trouble=str(look.problem or ""),
            values=look.vitals,
        )
        for node, look in looks.items()
    ]
    Vitals.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["node"],
        update_fields=["at", "trouble", "values"],
    )
