"""Adds and removes scheduled validations, and starts those that are due."""

from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import last_validation
from cluster.models.monitoring import Schedule
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.monitoring.timetable import read_timetable
from cluster.results import Problem
from tasks.jobs import claims
from tasks.validation import unattended

MAX_SCHEDULES = 10  # a cluster


def add(
    user: access.Person, cluster: Cluster, full: bool, every: str, at: str, weekday: str, zone: str
) -> Schedule:
    """Add a schedule. Adding the same one again changes nothing."""
    access.require(user, "operator", cluster)
    timetable = read_timetable(every, at, weekday, zone)
    with transaction.atomic():
        due = {"due_at": timetable.next_after(timezone.now())}
        schedule, is_new = cluster.schedules.get_or_create(
            full=full, **vars(timetable), defaults=due
        )
        if cluster.schedules.count() > MAX_SCHEDULES:
            summary = f"A cluster has at most {MAX_SCHEDULES} schedules."
            raise Problem("schedule.count", summary, "Remove one first.")
        if is_new:
            after = {"when": str(timetable), "bandwidth": full}
            audit.record(user, "schedule.add", schedule, cluster, after=after)
    return schedule


def remove(user: access.Person, schedule: Schedule) -> None:
    access.require(user, "operator", schedule.cluster)
    with transaction.atomic():
        before = {"when": str(schedule.timetable), "bandwidth": schedule.full}
        audit.record(user, "schedule.remove", schedule, schedule.cluster, before=before)
        schedule.delete()


def start_due(cluster: Cluster) -> None:
    """Start one validation for all schedules that are due. They stay due while a job runs."""
    now = timezone.now()
    due = cluster.schedules.filter(due_at__lte=now)
    if not due.exists():
        return
    with transaction.atomic():
        schedules = list(due.select_for_update())
        full, title = False, "Scheduled validation"
        if any(schedule.full for schedule in schedules):
            if cluster.deployments.filter(state__in=LIVE).exists():
                title += ", without bandwidth while a model runs"
            elif claims.reservations_now().filter(cluster=cluster).exists():
                title += ", without bandwidth while nodes are reserved"
            else:
                full, title = True, f"{title} with bandwidth"
        if schedules and last_validation(cluster) and not unattended.start(cluster, title, full):
            return
        for schedule in schedules:
            schedule.due_at = schedule.timetable.next_after(now)
            schedule.save(update_fields=["due_at"])
