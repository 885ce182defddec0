"""Who is running what."""

from collections.abc import Iterable
from typing import NamedTuple

from cluster import access
from cluster.models.jobs import Job, under_way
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
    jobs = under_way(clusters).select_related("cluster", "started_by").defer("results", "output")
    models = Deployment.objects.filter(cluster__in=clusters, state__in=LIVE)
    return Work(
        [job for job in jobs if not registry.kind_of(job).follows],
        list(models.select_related("cluster", "owner", "health")),
        reserved(clusters),
    )


def reserved(clusters: Iterable[Cluster]) -> list[Reservation]:
    return list(claims.reservations_now().filter(cluster__in=clusters))


def seen_by(user: access.Person) -> Work:
    return on(access.clusters_of(user))
