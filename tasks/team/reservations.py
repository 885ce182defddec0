"""Reserves nodes until a time, and releases them."""

from collections.abc import Iterable
from datetime import datetime, timedelta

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
from tasks.busy import Busy
from tasks.jobs import claims, registry
from tasks.jobs.kind import node_names
from tasks.jobs.run import choose_nodes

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
    """Reserve the named nodes, or all. Those that the user holds get the new time and note."""
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    end = _end(until, zone)
    note = _note(note)
    with transaction.atomic():
        cluster.lock()
        nodes = _nodes(cluster, names)
        wanted = [node.name for node in nodes]
        in_the_way = claims.on(cluster, wanted, user)
        claims.enforce(in_the_way, user, cluster, f"Reserve {listed(wanted)}", override)
        _require_no_job(cluster, wanted, user)
        replaced = []
        for earlier in claims.reservations_now().filter(cluster=cluster):
            if not set(nodes).isdisjoint(earlier.nodes.all()):
                replaced.append(" ".join(_values(earlier).values()))
                earlier.nodes.remove(*nodes)
        before = {"replaces": replaced} if replaced else None
        cluster.reservations.exclude(pk__in=claims.reservations_now().values("pk")).delete()
        made = cluster.reservations.create(holder=user, until=end, note=note)
        made.nodes.set(nodes)
        under_way([cluster]).filter(UNATTENDED, params__full=True).update(cancel_requested=True)
        audit.record(user, "reservation.add", made, cluster, before=before, after=_values(made))
    return made


def release(user: access.Person, reservation: Reservation, override: str = "") -> None:
    cluster = reservation.cluster
    access.require(user, "operator", cluster)
    assert isinstance(user, User)
    with transaction.atomic():
        cluster.lock()
        others = claims.reserved(cluster, reservation.node_names, user)
        claims.enforce(others, user, cluster, f"Release {reservation}", override)
        remove(user, reservation)


def remove(by: access.Person | str, reservation: Reservation) -> None:
    """Delete a reservation, without checking any role."""
    audit.record(
        by, "reservation.release", reservation, reservation.cluster, before=_values(reservation)
    )
    reservation.delete()


def _values(reservation: Reservation) -> dict[str, str]:
    return {
        "holder": reservation.holder.username,
        "nodes": str(reservation),
        "until": f"{reservation.until:%F %H:%M} UTC",
        "note": reservation.note,
    }


def _end(text: str, zone: str) -> datetime:
    now = timezone.now()
    end = read_future(text, now, zone)
    if end <= now:
        summary = f"{end:%F %H:%M} UTC has passed."
        raise Problem("reservation.until", summary, "Give a later time, or a span like 2h.")
    if end > now + timedelta(days=MAX_DAYS):
        summary = f"A reservation lasts at most {MAX_DAYS} days."
        raise Problem("reservation.until", summary, "It can be renewed.")
    return end


def _note(text: str) -> str:
    note = audit.storable(" ".join(tidy(text).split()))
    if len(note) > MAX_RESERVATION_NOTE:
        summary = f"A reservation's note holds at most {MAX_RESERVATION_NOTE} characters."
        raise Problem("reservation.note", summary, "Shorten it.")
    return note


def _nodes(cluster: Cluster, names: Iterable[str]) -> list[Node]:
    words = tidy(" ".join(names)).lower().replace(",", " ").split()
    return list(cluster.nodes.filter(name__in=choose_nodes(cluster, node_names(cluster), words)))


def _require_no_job(cluster: Cluster, nodes: list[str], user: User) -> None:
    """Raise `Busy` if somebody else's job is changing one of these nodes."""
    for job in under_way([cluster]).filter(exclusive=True).exclude(started_by=user):
        if set(nodes) & set(registry.params_of(job).held_nodes(cluster, job.started_by)):
            raise Busy(job)
