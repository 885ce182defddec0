"""Stored benchmarks: who sees which, and two of them side by side."""

from dataclasses import dataclass
from functools import cached_property

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import access, audit
from cluster.models.serving import Benchmark
from cluster.serving.bench.figures import Row, caveats, compare_figures, compare_setups
from cluster.text import listed
from tasks import pubsub


def visible_to(user: access.Person) -> QuerySet[Benchmark]:
    access.require(user, "viewer")
    seen = (
        Q() if access.may(user, "admin") else Q(cluster__in=access.clusters_of(user))
    )  # some outlive their cluster
    return Benchmark.objects.filter(seen).select_related("cluster")


def delete(user: access.Person, benchmark: Benchmark) -> None:
    access.require(user, "operator" if benchmark.cluster else "admin", benchmark.cluster)
    with transaction.atomic():
        audit.record(
            user, "benchmark.delete", benchmark, benchmark.cluster, before={"id": benchmark.pk}
        )
        benchmark.delete()
    pubsub.publish()


@dataclass
class Comparison:
    first: Benchmark
    second: Benchmark

    @cached_property
    def figures(self) -> list[Row]:
        sums = ("right" if run.correct else "wrong" for run in (self.first, self.second))
        return [
            *compare_figures(self.first.as_figures(), self.second.as_figures()),
            Row("17 times 23", *sums),
        ]

    @cached_property
    def setup(self) -> list[Row]:
        return compare_setups(self.first.as_setup(), self.second.as_setup())

    @property
    def caveats(self) -> list[str]:
        return caveats(self.setup)

    @property
    def verdict(self) -> str:
        if self.caveats:
            return (
                "Not a controlled comparison. Beside the layout, these differ or are unknown:"
                f" {listed(self.caveats)}."
            )
        same = not any(row.remark for row in self.setup)
        return (
            "The two set-ups are the same."
            if same
            else "A controlled comparison: only the layout differs."
        )

    @property
    def text(self) -> str:
        """Indented, so that a forum shows it as it is."""
        rows = [
            Row("", str(self.first), str(self.second)),
            *self.figures,
            Row("", "", ""),
            *self.setup,
        ]
        cells = [[" ".join(cell.split()) for cell in row] for row in rows]
        widths = [min(40, max(len(row[column]) for row in cells)) for column in range(4)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        notes = [self.verdict, "Each figure is a median, with the lowest and highest sample."]
        return "\n".join(f"    {line}".rstrip() for line in (*lines, "", *notes))
