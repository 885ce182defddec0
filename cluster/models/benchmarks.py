"""Measured speeds of a model. They outlive their job and their cluster, since rewiring is what gets compared."""

from django.db import models

from cluster.models.inventory import Cluster
from cluster.serving.bench.figures import Figure


class Benchmark(models.Model):
    cluster = models.ForeignKey(
        Cluster, models.SET_NULL, null=True, blank=True, related_name="benchmarks"
    )
    recipe = models.CharField(max_length=128)
    simulated = models.BooleanField(default=False)
    setup = models.JSONField(
        help_text="Pairs of a name and a text, in order: all that could move the figures."
    )
    figures = models.JSONField()
    correct = models.BooleanField(help_text="Whether the model got the sum right.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Run {self.pk}: {self.recipe}{' (simulated)' if self.simulated else ''}"

    def as_figures(self) -> list[Figure]:
        return [Figure.from_json(figure) for figure in self.figures]

    def as_setup(self) -> dict[str, str]:
        return dict(self.setup)
