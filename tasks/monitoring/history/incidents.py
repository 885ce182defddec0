"""Opens and ends incidents from the watcher's polls: a node falls silent, reboots or returns."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db import transaction

from cluster import pubsub
from cluster.models.monitoring import Vitals
from cluster.models.nodes import Node
from cluster.models.readings import Incident
from tasks.maintenance.rebooting import is_this_boot
from tasks.monitoring.history import silences
from tasks.monitoring.history.alarms import Alarms
from tasks.monitoring.node_poller import Poll
from tasks.power import absences
from tasks.remote.target import Unreachable

Kind = Incident.Kind
# A node that still answers this long after it was told to shut down is not doing so.
SHUTDOWN_TAKES = timedelta(minutes=10)


class Incidents:
    def __init__(self) -> None:
        self._alarms = Alarms()
        self._answered_at: dict[int, datetime] = {}  # by node, as this watcher saw it

    def update(self, polls: Mapping[Node, Poll], earlier: Mapping[Node, Vitals]) -> dict[Node, str]:
        """Note what has happened since the earlier state. Return why nodes are off on purpose."""
        rows = Incident.objects.filter(node__in=polls, ended_at=None)
        unended = {(row.node_id, row.kind): row for row in rows}
        shut_down = {}
        for node, poll in polls.items():
            absence = unended.get((node.pk, Kind.OFF)) or unended.get((node.pk, Kind.SILENT))
            if poll.signs and not poll.problem:
                self._note_answer(node, poll, earlier[node], absence)
                hot, disk = (unended.get((node.pk, kind)) for kind in (Kind.HOT, Kind.DISK))
                self._alarms.update(node, poll, hot, disk)
                self._answered_at[node.pk] = poll.at
            elif poll.signs and isinstance(poll.problem, Unreachable) and not absence:
                self._note_silence(node, poll, earlier[node])
            if absence and absence.kind == Kind.OFF and not absence.ended_at:
                shut_down[node] = f"{node} is shut down."
        return shut_down

    def _note_silence(self, node: Node, poll: Poll, last: Vitals) -> None:
        if not silences.is_meant(node, poll.at):
            self._silence(node, poll, last).save()
            transaction.on_commit(pubsub.publish)

    def _note_answer(self, node: Node, poll: Poll, last: Vitals, absence: Incident | None) -> None:
        boot = poll.signs.boot[:100] if poll.signs else ""
        if absence:
            is_going_down = absence.kind == Kind.OFF and boot == absence.boot
            if poll.at > absence.at + (SHUTDOWN_TAKES if is_going_down else timedelta()):
                absences.end(absence, boot, poll.at)
        elif last.boot not in ("", boot) and not node.incidents.filter(next_boot=boot).exists():
            if silences.is_meant(node, last.answered_at):
                reboot = Incident(node=node, kind=Kind.REBOOT, at=poll.at, boot=last.boot)
            else:
                reboot = self._silence(node, poll, last)
            absences.end(reboot, boot, poll.at)

    def _silence(self, node: Node, poll: Poll, last: Vitals) -> Incident:
        """Return the incident of a node that has stopped answering, with its last minutes."""
        at = last.answered_at or poll.at
        is_recent = (
            self._answered_at.get(node.pk) == at
            or poll.at - at < silences.UNWATCHED_FOR
            or bool(poll.signs and is_this_boot(poll.signs.boot))  # the panel went down with it
        )
        return silences.incident_of(node, last, at if is_recent else poll.at, is_recent)
