"""Reserving nodes until a time, and releasing them."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import UNATTENDED, under_way
from cluster.models.nodes import Cluster, Node
from cluster.models.team import MAX_RESERVATION_NOTE, Reservation
from cluster.results import Problem
from cluster.team.time_parsing import read_future
from cluster.text import listed, tidy
from tasks import pubsub
from tasks.busy import Busy
from tasks.jobs import claims, registry

MAX_DAYS = 30


def reserve(
    user: access.Person,
    cluster: Cluster,
    names: Iterable[str],
    until: str,
    note: str = "",
    zone: str = "UTC",
    override: str = "",
) -> Reservation:
    """All nodes, if none is named. Nodes that the person holds already take the new time and note."""
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    end, note = _end(until, zone), _note(note)
    with transaction.atomic():
        cluster.lock()
        nodes = _nodes(cluster, names)
        wanted = [node.name for node in nodes]
        claims.respect(
            claims.on(cluster, wanted, user), user, cluster, f"Reserve {listed(wanted)}", override
        )
        _require_no_job(cluster, wanted, user)
        replaced = [
            one
            for one in claims.reservations_now().filter(cluster=cluster)
            if set(one.nodes.all()) & {*nodes}
        ]
        before = (
            {"replaces": [" ".join(map(str, _values(one).values())) for one in replaced]}
            if replaced
            else None
        )
        for one in replaced:
            one.nodes.remove(*nodes)
        cluster.reservations.exclude(pk__in=claims.reservations_now().values("pk")).delete()
        made = cluster.reservations.create(holder=user, until=end, note=note)
        made.nodes.set(nodes)
        under_way([cluster]).filter(UNATTENDED, params__full=True).update(cancel_requested=True)
        audit.record(user, "reservation.add", made, cluster, before=before, after=_values(made))
    pubsub.publish()
    return made


def release(user: access.Person, reservation: Reservation, override: str = "") -> None:
    cluster = reservation.cluster
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    with transaction.atomic():
        cluster.lock()
        others = claims.reserved(cluster, reservation.node_names, user)
        claims.respect(others, user, cluster, f"Release {reservation}", override)
        remove(user, reservation)
    pubsub.publish()


def remove(by: access.Person | str, reservation: Reservation) -> None:
    """Asks for no role."""
    audit.record(
        by, "reservation.release", reservation, reservation.cluster, before=_values(reservation)
    )
    reservation.delete()


def _values(one: Reservation) -> dict[str, Any]:
    return {
        "holder": one.holder.username,
        "nodes": str(one),
        "until": f"{one.until:%F %H:%M} UTC",
        "note": one.note,
    }


def _end(text: str, zone: str) -> datetime:
    now = timezone.now()
    end = read_future(text, now, zone)
    if end <= now:
        raise Problem(
            "reservation.until",
            f"{end:%F %H:%M} UTC has passed.",
            "Give a later time, or a span like 2h.",
        )
    if end > now + timedelta(days=MAX_DAYS):
        raise Problem(
            "reservation.until",
            f"A reservation lasts at most {MAX_DAYS} days.",
            "It can be renewed.",
        )
    return end


def _note(text: str) -> str:
    note = audit.storable(" ".join(tidy(text).split()))
    if len(note) > MAX_RESERVATION_NOTE:
        raise Problem(
            "reservation.note",
            f"A reservation's note holds at most {MAX_RESERVATION_NOTE} characters.",
            "Shorten it.",
        )
    return note


def _nodes(cluster: Cluster, names: Iterable[str]) -> list[Node]:
    known = {node.name.lower(): node for node in cluster.nodes.all()}
    wanted = [word for name in names for word in tidy(name).lower().replace(",", " ").split()]
    if not known:
        raise Problem("cluster.nodes", f"{cluster} has no nodes yet.", "Add its nodes first.")
    strangers = [name for name in wanted if name not in known]
    if strangers:
        summary = f"{cluster} has no node named {listed(strangers)[:200]}."
        raise Problem("cluster.nodes", summary, f"Choose from {listed(known.values())}.")
    return [node for name, node in known.items() if not wanted or name in wanted]


def _require_no_job(cluster: Cluster, nodes: list[str], user: User) -> None:
    """A reservation would promise what another's change, under way there, does not keep."""
    for job in under_way([cluster]).filter(exclusive=True).exclude(started_by=user):
        if set(nodes) & set(registry.params_of(job).held_nodes(cluster, job.started_by)):
            raise Busy(job)
