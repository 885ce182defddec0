"""The model for the design that a cluster was planned or imported from."""

from django.db import models

from cluster.models.nodes import Cluster


class ClusterPlan(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="+")
    design = models.JSONField()
    chosen = models.JSONField(default=dict, help_text="The node that a person said each unit is.")
    settled = models.BooleanField(
        default=False, help_text="Every unit has come, and got its notes and switch port."
    )

    def __str__(self) -> str:
        return f"the plan of {self.cluster}"
