"""The watcher's part in loading on request: starts the loads and unloads that are due."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from cluster import pubsub
from cluster.models.jobs import Job, last_job, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Demand, Deployment
from cluster.results import Problem
from cluster.serving.swapping import turn_taking
from cluster.serving.swapping.turn_taking import Loaded, Timing, Wanted
from cluster.text import listed
from tasks import intervals
from tasks.jobs import claims, dispatch, sudo, turns
from tasks.serving import relaunching, restarts
from tasks.serving.kinds.launch import Launch
from tasks.serving.kinds.unload import Unload
from tasks.serving.model_alerts import alert
from tasks.serving.swapping import on_request

COUNTED_FAILURES = 10


def start_due(cluster: Cluster) -> None:
    """Start at most one load or unload, and tell callers why the other models must wait."""
    demands = Demand.objects.filter(deployment__cluster=cluster)
    may_idle = cluster.deployments.filter(state=Deployment.State.READY, idle_minutes__isnull=False)
    if not (demands.exists() or may_idle.exists()):
        return
    with transaction.atomic():
        holding = Q(state__in=LIVE) | Q(health__restart_at__isnull=False)
        rows = cluster.deployments.filter(holding).select_related("health", "traffic")
        loaded = {model: _loaded(model) for model in rows}
        reservations = claims.reservations_now().filter(cluster=cluster)
        reserved = {node for reservation in reservations for node in reservation.node_names}
        _load(cluster, list(loaded.values()), reserved)
        _unload(cluster, loaded, reserved)


def _load(cluster: Cluster, loaded: list[Loaded], reserved: set[str]) -> None:
    wanted = _wanted(cluster)
    now = timezone.now().timestamp()
    reasons = turn_taking.obstacles(list(wanted), loaded, reserved, now, _timing())
    for model, reason in reasons.items():
        demand = wanted[model]
        _tell_callers(demand, reason or _start_load(demand.deployment))


def _wanted(cluster: Cluster) -> dict[Wanted, Demand]:
    """Return the models that callers still ask for, and that no job is loading yet."""
    unloaded = set(on_request.unloaded().filter(cluster=cluster).values_list("pk", flat=True))
    lapsed_before = timezone.now() - timedelta(seconds=_timing().lapse)
    wanted = {}
    for demand in Demand.objects.filter(deployment__cluster=cluster).select_related("deployment"):
        model = demand.deployment
        tries = list(relaunching.tries_at(model).defer("output")[:COUNTED_FAILURES])
        if any(job.is_active for job in tries):
            _tell_callers(demand, "")
            continue
        # A load that had worked would have ended its standby.
        if tries and model.standby:
            _alert_once(model, tries[0])
        if model.pk not in unloaded or demand.last_at < lapsed_before:
            demand.delete()
        else:
            wanted[_as_wanted(demand, tries)] = demand
    return wanted


def _as_wanted(demand: Demand, failed: list[Job]) -> Wanted:
    model = demand.deployment
    plain = model.recipe, frozenset(model.nodes), demand.first_at.timestamp()
    if not failed:
        return Wanted(*plain)
    last = failed[0]
    failure = f"Its last load (job {last.pk}) did not succeed. {relaunching.failure_of(last)}"
    return Wanted(*plain, len(failed), _seconds(last.ended_at), failure.strip())


def _alert_once(model: Deployment, failed: Job) -> None:
    gave_way = any(result.check == "deployment.drain" for result in failed.as_results())
    if gave_way or failed.cancel_requested:
        return
    if restarts.health_of(model).filter(alerted=False).update(alerted=True):
        outlook = f"See job {failed.pk}. It is tried again while callers ask for it."
        alert(model, "fail", "could not be loaded", relaunching.failure_of(failed), outlook)


def _start_load(model: Deployment) -> str:
    """Start the job, or return why it cannot start."""
    obstacle = _obstacle_to_jobs(model)
    if obstacle:
        return obstacle
    params = Launch.again(model).model_copy(update={"replace": True, "automatic": "request"})
    try:
        dispatch.enqueue(model.cluster, params)
    except Problem as problem:
        return str(problem)
    return ""


def _obstacle_to_jobs(model: Deployment) -> str:
    cluster = model.cluster
    job = under_way([cluster]).filter(exclusive=True).first() or turns.cleanups(cluster).first()
    if job:
        return f"It waits for “{job.title}” (job {job.pk})."
    away = cluster.nodes.filter(name__in=model.nodes, vitals__trouble__gt="")
    if away:
        return f"The panel cannot reach {listed(away)}."
    asking = [node for node in sudo.without_password(cluster) if node in model.nodes]
    if asking:
        return f"It needs sudo on {listed(asking)}, and Patchbay keeps no password for that."
    return ""


def _tell_callers(demand: Demand, obstacle: str) -> None:
    if obstacle != demand.obstacle:
        Demand.objects.filter(pk=demand.pk).update(obstacle=obstacle)
        transaction.on_commit(pubsub.publish)


def _unload(cluster: Cluster, loaded: dict[Deployment, Loaded], reserved: set[str]) -> None:
    now = timezone.now().timestamp()
    for model, use in loaded.items():
        if model.idle_minutes is None:
            continue
        idle_seconds = 60 * model.idle_minutes
        if not turn_taking.is_due_to_unload(use, idle_seconds, reserved, now, _timing()):
            continue
        last_try = last_job(cluster, Unload.kind, params__deployment=model.pk)
        pause = max(idle_seconds, _timing().back_off)
        has_just_tried = last_try and now - _seconds(last_try.created_at) < pause
        if not has_just_tried and not _obstacle_to_jobs(model):
            with suppress(Problem):  # the next round asks again
                dispatch.enqueue(cluster, Unload(recipe=model.recipe, deployment=model.pk))


def _loaded(model: Deployment) -> Loaded:
    ready_at = model.ready_at or model.created_at
    health, traffic = getattr(model, "health", None), getattr(model, "traffic", None)
    return Loaded(
        name=model.recipe,
        nodes=frozenset(model.nodes),
        opted_in=model.load_on_request,
        pinned=model.pinned,
        serves=model.condition == "ready",
        ready_at=ready_at.timestamp(),
        load_seconds=(ready_at - model.created_at).total_seconds(),
        gateway_used_at=_seconds(traffic.used_at if traffic else None),
        engine_used_at=_seconds(health.used_at if health else None),
    )


def _timing() -> Timing:
    return Timing().scaled(intervals.LOOK / intervals.DEFAULT_SECONDS)


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else 0
