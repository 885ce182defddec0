"""Lists and deletes stored benchmarks."""

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import access, audit
from cluster.models.serving import Benchmark

CHOICES = 100


def visible_to(user: access.Person, before: int | None = None) -> QuerySet[Benchmark]:
    access.require(user, "viewer")
    # An admin also sees those whose cluster has been deleted.
    seen = Q() if access.may(user, "admin") else Q(cluster__in=access.clusters_of(user))
    older = Q(pk__lt=before) if before else Q()
    return Benchmark.objects.filter(seen, older).select_related("cluster")


def to_compare_with(user: access.Person, benchmark: Benchmark) -> QuerySet[Benchmark]:
    return visible_to(user).exclude(pk=benchmark.pk)[:CHOICES]


def delete(user: access.Person, benchmark: Benchmark) -> None:
    access.require(user, "operator" if benchmark.cluster else "admin", benchmark.cluster)
    with transaction.atomic():
        audit.record(
            user, "benchmark.delete", benchmark, benchmark.cluster, before={"id": benchmark.pk}
        )
        benchmark.delete()
