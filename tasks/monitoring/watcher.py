"""The watcher's loop: claims clusters, stores what the pollers saw, and starts what is due."""

import time
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from django.db import IntegrityError, connection
from django.utils import timezone

from cluster import pubsub
from cluster.models.monitoring import WatcherState
from cluster.models.nodes import Cluster, Node
from cluster.results import Problem
from cluster.validation.history.watched_facts import WatchedFacts
from tasks import intervals
from tasks.health import monitor
from tasks.monitoring import schedules
from tasks.monitoring.alerts import Alerts
from tasks.monitoring.history.recording import Recorder
from tasks.monitoring.node_poller import NodePoller, Poll
from tasks.monitoring.revalidation import Revalidation
from tasks.monitoring.unrecorded_alerts import UnrecordedAlerts
from tasks.nodes import panel_key
from tasks.power import auto_cycle
from tasks.remote import session, stored_nodes
from tasks.remote.stored_nodes import target_of
from tasks.remote.target import HostKeyChanged
from tasks.serving.health.lookout import Lookout
from tasks.serving.health.supervisor import DeploymentMonitors
from tasks.serving.swapping import loading, scheduled


class Watcher:
    def __init__(self, worker_id: int) -> None:
        self.worker_id = worker_id
        self._model_monitors = DeploymentMonitors()
        self._lookout = Lookout()
        self._recorder = Recorder()
        self._alerts: dict[int, Alerts] = defaultdict(Alerts)  # by cluster
        self._revalidations: dict[int, Revalidation] = defaultdict(Revalidation)
        # By node: its poller, and when a job last reached it.
        self._pollers: dict[int, tuple[NodePoller, datetime | None]] = {}

    def watch(self) -> None:
        unrecorded = UnrecordedAlerts()
        while True:
            try:
                unrecorded.announce(self._latest_facts(), self._model_monitors.dead())
                self.run_round()
            except Exception as error:
                monitor.log_failure("the watcher could not make its round", error)
                connection.close()
            time.sleep(intervals.LOOK)

    def _latest_facts(self) -> dict[str, WatchedFacts]:
        """Return what each node showed at its last poll, without reading the database."""
        polls = {
            f"{poller.target.name} ({poller.target.address})": poller.latest
            for poller, _ in self._pollers.values()
        }
        return {name: poll.signs for name, poll in polls.items() if poll and poll.signs}

    def run_round(self) -> None:
        claimed = self._claim()
        watched = [state.cluster_id for state in claimed if state.enabled]
        nodes = list(Node.objects.filter(cluster__in=watched))
        for gone in self._pollers.keys() - {node.pk for node in nodes}:
            _stop_poller(self._pollers.pop(gone)[0])
        polls = {node: poll for node in nodes if (poll := self._latest_poll(node, nodes))}
        with suppress(IntegrityError):  # a node was removed just now
            self._recorder.store(polls)
        for node in nodes:
            if node.pk in self._pollers:
                self._lookout.store(node, self._pollers[node.pk][0].glance)
        for state in claimed:
            own = {n.name: poll for n, poll in polls.items() if n.cluster_id == state.cluster_id}
            try:
                self._update_cluster(state, own)
            except Exception as error:
                monitor.log_failure(f"the watcher could not attend to {state.cluster}", error)
        self._model_monitors.check_all([state.cluster_id for state in claimed])
        self._lookout.adopt_returned(watched)

    def _update_cluster(self, state: WatcherState, polls: dict[str, Poll]) -> None:
        alerts = self._alerts[state.cluster_id]
        alerts.announce(state, polls)
        if polls:
            self._revalidations[state.cluster_id].update(state, polls, alerts.has_news(state))
            auto_cycle.start_due(state.cluster)
        scheduled.start_due(state.cluster)
        loading.start_due(state.cluster)
        schedules.start_due(state.cluster)
        answered = {name: poll.at for name, poll in polls.items() if not poll.problem}
        panel_key.retry_install(state.cluster, answered)

    def _claim(self) -> list[WatcherState]:
        """Return this worker's clusters, taking any that has none. It keeps them until it dies."""
        for cluster in Cluster.objects.filter(watcher_state__worker=None):
            WatcherState.objects.get_or_create(cluster=cluster)
            WatcherState.objects.filter(cluster=cluster, worker=None).update(worker=self.worker_id)
        return list(WatcherState.objects.filter(worker=self.worker_id).select_related("cluster"))

    def _latest_poll(self, node: Node, nodes: list[Node]) -> Poll | None:
        """Return a node's last poll, starting its poller if need be.

        A refused login is tried again only once it has been edited, or a job has logged in.
        """
        stored_nodes.store_connection_facts(node)
        try:
            target = target_of(node, nodes)
        except Problem as problem:
            return Poll(timezone.now(), None, problem=problem)
        poller, seen_at = self._pollers.get(node.pk, (None, None))
        poll = poller.latest if poller else None
        refused = bool(poll and poll.refused)
        if poller is None or poller.target != target or (refused and node.seen_at != seen_at):
            if poller:
                poller.stop()
            poller = NodePoller(session.session_for(target))
            poll = None
        poller.session = session.session_for(target)  # enrolling it again replaces the kept one
        self._pollers[node.pk] = poller, node.seen_at
        if poll and isinstance(poll.problem, HostKeyChanged) and not node.offered_host_key:
            Node.objects.filter(pk=node.pk, host_key=target.host_key).update(
                offered_host_key=poll.problem.offered
            )
            pubsub.publish()
        return poll


def _stop_poller(poller: NodePoller) -> None:
    """Stop a poller, and close the connection if its node was removed."""
    poller.stop()
    if not Node.objects.filter(machine=poller.target.machine).exists():
        session.drop(poller.target)
        poller.session.close()
