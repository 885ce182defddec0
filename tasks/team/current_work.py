"""Finds out who is running what: jobs, models and reservations."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q, QuerySet

from cluster import access
from cluster.models.jobs import Job, in_any_of, summarised, under_way
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.models.team import Reservation
from tasks.jobs import claims, registry


class Work(NamedTuple):
    jobs: list[Job]  # less those that only watch
    deployments: list[Deployment]
    reservations: list[Reservation]


def on(clusters: Iterable[Cluster]) -> Work:
    clusters = list(clusters)
    jobs = summarised(under_way(clusters))
    models = Deployment.objects.filter(cluster__in=clusters, state__in=LIVE)
    return Work(
        [job for job in jobs if not registry.kind_of(job).follows],
        list(models.select_related("cluster", "owner", "health")),
        list(reserved(clusters)),
    )


def reserved(clusters: Iterable[Cluster]) -> QuerySet[Reservation]:
    return claims.reservations_now().filter(cluster__in=clusters)


def visible_jobs(user: access.Person) -> QuerySet[Job]:
    jobs = Job.objects.filter(cluster__in=access.clusters_of(user))
    return jobs.select_related("cluster", "started_by")


def listed_jobs(
    user: access.Person,
    cluster: Cluster | None = None,
    kind: str = "",
    state: str | None = None,
    before: int | None = None,
) -> QuerySet[Job]:
    """Return the jobs of one cluster, or of all the user's. `before` is a job's id."""
    where = Q(cluster=cluster) if cluster else in_any_of(access.clusters_of(user))
    wanted = {"kind": kind or None, "state": state, "pk__lt": before}
    given = {name: value for name, value in wanted.items() if value is not None}
    return summarised(Job.objects.filter(where, **given))


def last_own_job(
    user: access.Person | None, cluster: Cluster, kind: str, **conditions: object
) -> Job | None:
    """Return the last such job that the user or the panel started. No other may fill in a form."""
    starters = Q(started_by=None) | Q(started_by=user and user.pk)
    return cluster.jobs.filter(starters, kind=kind, **conditions).first()


def seen_by(user: access.Person) -> Work:
    return on(access.clusters_of(user))
