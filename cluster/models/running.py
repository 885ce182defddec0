"""How a model that became ready is doing, what it was launched from, and what is owed to it if it goes down."""

from django.db import models

from cluster.models.imports import Contents
from cluster.models.jobs import Job
from cluster.models.serving import Deployment


class Keeping(models.Model):
    class Down(models.TextChoices):
        DIED = "died"
        PAUSED = "paused"  # an update or a reboot stopped it

    deployment = models.OneToOneField(Deployment, models.CASCADE, related_name="keeping")
    served_as = models.CharField(
        max_length=255, blank=True, help_text="The name that requests must give."
    )
    boots = models.JSONField(default=dict, help_text="By node, the boot in which its rank ran.")
    gauges = models.JSONField(default=dict)
    away = models.JSONField(default=list, help_text="Its nodes that do not answer.")
    trouble = models.TextField(blank=True, help_text="Why it cannot be asked, or why it ended.")
    fix = models.TextField(blank=True, help_text="What to do about that.")
    looked_at = models.DateTimeField(
        null=True, blank=True, help_text="When all its ranks were last seen running."
    )
    fresh_until = models.DateTimeField(
        null=True, blank=True, help_text="When that look is too old to rely on."
    )
    alerted = models.BooleanField(
        default=False, help_text="People were told that it is unreachable."
    )
    settled = models.BooleanField(
        default=False, help_text="It is stopped, being stopped, or cleared away."
    )
    down = models.CharField(
        max_length=8, choices=Down, blank=True, help_text="Why, until it is replaced or stopped."
    )
    restart = models.BooleanField(default=False)
    restarts = models.PositiveSmallIntegerField(
        default=0, help_text="Tries in a row, handed on to its successor."
    )
    restart_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"keeping of {self.deployment}"


class Source(Contents):
    """The approved recipe and files that a deployment was launched from. Edits of the recipe do not reach it."""

    deployment = models.OneToOneField(Deployment, models.CASCADE, related_name="source")
    version = models.PositiveIntegerField(help_text="The recipe's, at the time.")

    def __str__(self) -> str:
        return f"source of {self.deployment}"


class Exchange(models.Model):
    """The message of a chat job, and the model's answer. Only the person who asked may read them."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    sealed_message = models.TextField()
    sealed_answer = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"exchange of job {self.job_id}"
