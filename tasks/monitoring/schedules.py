"""Adds and removes schedules, and starts the validations that are due."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import last_validation
from cluster.models.monitoring import Schedule
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE
from cluster.monitoring.timetable import Timetable, read_timetable
from cluster.results import Problem
from tasks.jobs import claims
from tasks.serving.launch_request import LaunchRequest
from tasks.serving.swapping import scheduled
from tasks.validation import unattended

MAX_SCHEDULES = 10  # of validations, in a cluster
MAX_LAUNCHES = 30  # enough for a few changes on each day of the week


def of(cluster: Cluster) -> QuerySet[Schedule]:
    return cluster.schedules.select_related("owner")


def add(
    user: access.Person, cluster: Cluster, full: bool, every: str, at: str, weekday: str, zone: str
) -> Schedule:
    """Schedule a validation. Adding the same one again changes nothing."""
    access.require(user, "operator", cluster)
    timetable = read_timetable(every, at, weekday, zone)
    with transaction.atomic():
        due = {"due_at": timetable.next_after(timezone.now())}
        schedule, is_new = cluster.schedules.get_or_create(
            recipe="", full=full, **vars(timetable), defaults=due
        )
        if is_new:
            _note_added(user, schedule)
    return schedule


def add_launch(
    user: access.Person, cluster: Cluster, launch: LaunchRequest, timetable: Timetable
) -> Schedule:
    """Schedule a launch for this person. Adding the same one again changes nothing."""
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    settings = {"overrides": launch.overrides, "restart": launch.restart, **vars(timetable)}
    schedule = Schedule(
        cluster=cluster, owner=user, recipe=launch.recipe, nodes=launch.nodes, **settings
    )
    scheduled.check_new(user, schedule)
    with transaction.atomic():
        for other in scheduled.of(cluster).filter(owner=user, **vars(timetable)):
            if scheduled.launch_of(other) == scheduled.launch_of(schedule):
                return other
        scheduled.refuse_clash(schedule)
        schedule.due_at = timetable.next_after(timezone.now())
        schedule.save()
        _note_added(user, schedule)
    return schedule


def _note_added(user: access.Person, schedule: Schedule) -> None:
    """Record a new schedule, or raise if it is one too many. Call it in the same transaction."""
    cluster = schedule.cluster
    same_kind = scheduled.of(cluster) if schedule.recipe else cluster.schedules.filter(recipe="")
    most, kind = (MAX_LAUNCHES, "launches") if schedule.recipe else (MAX_SCHEDULES, "validations")
    if same_kind.count() > most:
        summary = f"A cluster has at most {most} schedules of {kind}."
        raise Problem("schedule.count", summary, "Remove one first.")
    audit.record(user, "schedule.add", schedule, cluster, after=_for_audit(schedule))


def _for_audit(schedule: Schedule) -> dict[str, object]:
    when = {"when": str(schedule.timetable)}
    if schedule.recipe:
        return when | scheduled.launch_of(schedule).params_for_audit()
    return when | {"bandwidth": schedule.full}


def remove(user: access.Person, schedule: Schedule) -> None:
    access.require(user, "operator", schedule.cluster)
    with transaction.atomic():
        before = _for_audit(schedule)
        audit.record(user, "schedule.remove", schedule, schedule.cluster, before=before)
        schedule.delete()


def start_due(cluster: Cluster) -> None:
    """Start one validation for all schedules that are due. They stay due while a job runs."""
    now = timezone.now()
    due = cluster.schedules.filter(recipe="", due_at__lte=now)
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
