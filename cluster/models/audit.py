"""Who did what. Entries name people and clusters in text, so they outlive both."""

from django.db import models
from django.utils import timezone


class Entry(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    who = models.CharField(max_length=150, blank=True, help_text="Empty for the panel itself.")
    token = models.CharField(
        max_length=130, blank=True, db_default="", help_text="The API token that they used."
    )
    action = models.CharField(max_length=64)
    target = models.CharField(max_length=255, blank=True)
    cluster = models.ForeignKey(
        "cluster.Cluster", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    cluster_name = models.CharField(max_length=63, blank=True)
    before = models.JSONField(null=True, blank=True)
    after = models.JSONField(null=True, blank=True)
    words = models.TextField(
        blank=True, help_text="All of the above, case-folded: both databases search it alike."
    )

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["cluster", "-id"])]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
