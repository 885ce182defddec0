"""Models for what validations found, baselines, and accepted warnings."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.validation.history.snapshot import Snapshot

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


class ValidationSnapshot(models.Model):
    """What one validation found the cluster to be like."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="validation_snapshot")
    snapshot = models.JSONField()
    speeds = models.JSONField(
        null=True, blank=True, help_text="The snapshot's, apart, so that a chart reads little."
    )

    def __str__(self) -> str:
        return f"snapshot of job {self.job_id}"

    def as_snapshot(self) -> Snapshot:
        return Snapshot.from_json(self.snapshot)


class StoredEvidence(models.Model):
    """All that one validation judged, less its secrets.

    The cables, the plan and the validation before it may be gone by the time that it is read.
    """

    job = models.OneToOneField(Job, models.CASCADE, related_name="stored_evidence")
    packed = models.BinaryField(help_text="A bundle, gzipped, with its real names.")

    def __str__(self) -> str:
        return f"evidence of job {self.job_id}"


class Baseline(models.Model):
    """The known-good validation that later ones are compared with.

    It is a copy, so that it outlives its job.
    """

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="baseline")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, related_name="+")
    at = models.DateTimeField()
    snapshot = models.JSONField()
    chosen_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )

    def __str__(self) -> str:
        return f"baseline of {self.cluster}"

    def as_snapshot(self) -> Snapshot:
        return Snapshot.from_json(self.snapshot)
