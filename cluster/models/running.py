"""How a model that became ready is doing, and what is owed to it if it dies."""

from django.db import models

from cluster.models.serving import Deployment


class Keeping(models.Model):
    deployment = models.OneToOneField(Deployment, models.CASCADE, related_name="keeping")
    served_as = models.CharField(max_length=255, blank=True, help_text="The name that requests must give.")
    gauges = models.JSONField(default=dict)
    trouble = models.TextField(blank=True, help_text="Why it cannot be asked, or why it ended.")
    looked_at = models.DateTimeField(null=True, blank=True)
    settled = models.BooleanField(default=False, help_text="It was stopped, or cleared away after it died.")
    restart = models.BooleanField(default=False)
    restarts = models.PositiveSmallIntegerField(default=0, help_text="Tries in a row, handed on to its successor.")
    restart_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"keeping of {self.deployment}"
