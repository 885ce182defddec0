"""Warnings that someone has decided to live with."""

from django.db import models
from django.utils import timezone

from cluster.models.inventory import Cluster

MAX_REASON = 500


class Acceptance(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active"
        REVOKED = "revoked"
        LAPSED = "lapsed"  # the finding changed or got worse

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="acceptances")
    key = models.TextField()
    summary = models.TextField()
    consequences = models.JSONField(
        default=list, help_text="Key and summary of the warnings folded under it."
    )
    reason = models.CharField(max_length=MAX_REASON)
    accepted_by = models.CharField(
        max_length=150, help_text="A name, so that it outlives the account."
    )
    accepted_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=8, choices=State, default=State.ACTIVE)
    revoked_by = models.CharField(max_length=150, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"by {self.accepted_by} on {self.accepted_at:%F %H:%M} UTC: {self.reason}"
