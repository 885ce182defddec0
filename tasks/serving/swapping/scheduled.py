"""Checks a scheduled launch when it is added, starts those that are due, and reports on them."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, pubsub
from cluster.models.jobs import Job, under_way
from cluster.models.monitoring import Schedule
from cluster.models.nodes import Cluster
from cluster.models.serving import Deployment
from cluster.results import Problem, Problems
from cluster.text import listed
from cluster.validation.history.alert_messages import Message, without_mentions
from tasks.busy import Busy
from tasks.jobs import dispatch, sudo, turns
from tasks.jobs.kind import node_names
from tasks.jobs.run import choose_nodes
from tasks.notifications import notices
from tasks.notifications.announcing import broadcast, label_of
from tasks.recipes import queries
from tasks.serving import relaunching
from tasks.serving.kinds.launch import Launch
from tasks.serving.launch_request import SAME_KEY
from tasks.serving.swapping import occupants


def of(cluster: Cluster) -> QuerySet[Schedule]:
    return cluster.schedules.exclude(recipe="").select_related("owner", "job")


def launch_of(schedule: Schedule) -> Launch:
    return Launch(
        recipe=schedule.recipe,
        nodes=schedule.nodes,
        overrides=schedule.overrides,
        restart=schedule.restart,
        replace=True,
        automatic="schedule",
    )


def check_new(user: access.Person, schedule: Schedule) -> None:
    """Raise if the schedule could never launch. Spell its recipe and nodes as they are stored."""
    cluster = schedule.cluster
    recipe = queries.named(schedule.recipe)
    if not (recipe and recipe.approved):
        summary = f"There is no approved recipe named “{schedule.recipe[:130]}”."
        raise Problem("schedule.recipe", summary, "Add it, and have an admin approve it.")
    schedule.recipe = recipe.name
    nodes = choose_nodes(cluster, node_names(cluster), schedule.nodes)
    schedule.nodes = nodes if schedule.nodes else []
    params = launch_of(schedule)
    params.authorize(user, cluster, {})
    secret_names = params.prepare(cluster)[1]
    if secret_names:
        summary = f"A schedule keeps no secret, such as the value of {listed(secret_names)[:200]}."
        fix = "Store it on the Secrets page, and name it in the recipe."
        raise Problem("schedule.secret", summary, fix)
    asking = sudo.without_password(cluster)
    if asking:
        summary = (
            f"A launch needs sudo on {listed(asking)}, and Patchbay keeps no password for that."
        )
        raise Problem("schedule.sudo", summary, "Store the password on the node's page.", asking)


def refuse_clash(schedule: Schedule) -> None:
    for other in of(schedule.cluster).filter(**vars(schedule.timetable)):
        if _may_share_nodes(schedule.nodes, other.nodes):
            summary = f"{other.recipe} is scheduled for the same time, and may take the same nodes."
            fix = "Remove that schedule, choose another time, or give each its own nodes."
            raise Problem("schedule.clash", summary, fix)


def start_due(cluster: Cluster) -> None:
    """Report the launches that have ended, and start those that are due.

    A launch stays due while another job changes the cluster, until a later schedule is due.
    """
    if not of(cluster).exists():
        return
    now = timezone.now()
    with transaction.atomic():
        schedules = list(of(cluster))
        for schedule in schedules:
            if schedule.job and not schedule.job.is_active and not schedule.outcome:
                _note_end(schedule, schedule.job)
        times = {
            schedule: schedule.timetable.last_between(schedule.due_at, now)
            for schedule in schedules
            if schedule.due_at <= now
        }
        for schedule in sorted(times, key=times.__getitem__):
            try:
                _act(schedule, times)
            except Busy:
                continue
            except Problem as problem:
                schedule.job = None
                _note_trouble(schedule, "warn", "was skipped", str(problem))
            schedule.due_at = schedule.timetable.next_after(now)
            schedule.save()
            transaction.on_commit(pubsub.publish)


def _act(schedule: Schedule, times: dict[Schedule, datetime]) -> None:
    """Start the launch, unless the model runs already. Raise if it must not start."""
    cluster, owner, params = schedule.cluster, schedule.owner, launch_of(schedule)
    for other, due_at in times.items():
        if due_at > times[schedule] and _may_share_nodes(schedule.nodes, other.nodes):
            summary = (
                f"The time of a later schedule, for {other.recipe}, has come since it was due."
            )
            raise Problem("schedule.stale", summary, "")
    if not (owner and access.may(owner, "operator", cluster)):
        raise Problem("access", f"{owner} is no longer an operator of {cluster}.", "")
    _cancel_overtaken(schedule)
    running = occupants.on(cluster, node_names(cluster, schedule.nodes))
    if any(_is_as_scheduled(model, schedule) for model in running):
        schedule.job, schedule.outcome = None, f"{schedule.recipe} was running already."
        return
    if schedule.nodes:  # else the job checks, once it has chosen them
        refusals = occupants.against_automatic(cluster, schedule.nodes, running)
        if refusals:
            raise Problems(refusals)
    schedule.job = dispatch.start(owner, cluster, params)
    schedule.outcome = ""


def _is_as_scheduled(model: Deployment, schedule: Schedule) -> bool:
    """Return whether a launch would change nothing. The model's API key does not count."""
    recipe = queries.named(schedule.recipe)
    source = getattr(model, "source", None)
    if not (recipe and source and occupants.is_same_recipe(model, schedule.recipe)):
        return False
    overrides = model.launch.get("overrides", {}).items()
    ran_with = {name: value for name, value in overrides if name not in (SAME_KEY, "api_key")}
    wanted = {name: value for name, value in schedule.overrides.items() if name != "api_key"}
    return (
        ran_with == wanted
        and (source.text, source.manifest) == (recipe.text, recipe.manifest)
        and (model.launch.get("restart", False) or not schedule.restart)
    )


def _cancel_overtaken(schedule: Schedule) -> None:
    """Cancel other schedules' launches that are still downloading. They would come too late."""
    downloading = under_way([schedule.cluster]).filter(turns.GAVE_UP_TURN)
    for job in downloading.filter(params__automatic="schedule"):
        is_other = job.params["recipe"] != schedule.recipe
        if is_other and _may_share_nodes(schedule.nodes, job.params["nodes"]):
            dispatch.request_cancel(None, job, f"the schedule for {schedule.recipe} is due")


def _may_share_nodes(some: Collection[str], others: Collection[str]) -> bool:
    return not some or not others or not set(some).isdisjoint(others)


def _note_end(schedule: Schedule, job: Job) -> None:
    if job.state == Job.State.PASSED:
        schedule.outcome = f"It launched {schedule.recipe}."
    else:
        after = [r.summary for r in job.as_results() if r.check == occupants.CHECK]
        cause = " ".join(dict.fromkeys([relaunching.failure_of(job), *after]))
        if job.state == Job.State.ERRORED and not job.deployment_set.exists():
            _note_trouble(schedule, "warn", f"was skipped (job {job.pk})", cause)
        else:
            _note_trouble(schedule, "fail", f"failed (job {job.pk})", cause)
    schedule.save(update_fields=["outcome"])
    transaction.on_commit(pubsub.publish)


def _note_trouble(schedule: Schedule, tone: str, news: str, cause: str) -> None:
    """Set the schedule's outcome, send an alert, and tell its owner."""
    schedule.outcome = f"It {news}. {cause}"
    subject = f"scheduled launch of {schedule.recipe}"
    title = f"{label_of(schedule.cluster)}: the {subject} {news}"
    broadcast(Message(tone, title[:200], without_mentions(cause)))
    if schedule.owner:
        notices.add(schedule.owner, f"Your {subject} in {schedule.cluster} {news}. {cause}")
