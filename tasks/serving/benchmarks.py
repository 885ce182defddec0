"""Lists and deletes stored benchmarks."""

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import access, audit
from cluster.models.serving import Benchmark
from tasks import pubsub


def visible_to(user: access.Person) -> QuerySet[Benchmark]:
    access.require(user, "viewer")
    # An admin also sees those whose cluster has been deleted.
    seen = Q() if access.may(user, "admin") else Q(cluster__in=access.clusters_of(user))
    return Benchmark.objects.filter(seen).select_related("cluster")


def delete(user: access.Person, benchmark: Benchmark) -> None:
    access.require(user, "operator" if benchmark.cluster else "admin", benchmark.cluster)
    with transaction.atomic():
        audit.record(
            user, "benchmark.delete", benchmark, benchmark.cluster, before={"id": benchmark.pk}
        )
        benchmark.delete()
    pubsub.publish()
