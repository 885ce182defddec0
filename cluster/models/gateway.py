"""Models for the gateway's aliases and its counts of usage. No prompt or answer is stored."""

from django.conf import settings
from django.db import models

from cluster.models.nodes import Cluster


class Alias(models.Model):
    """A second name for a model at the gateway."""

    name = models.CharField(max_length=128, unique=True)
    model = models.CharField(
        max_length=128, help_text="A recipe's name, or the name of an adopted model."
    )
    successors = models.JSONField(
        default=dict,
        help_text="By cluster id, what has replaced its model there while another cluster has it.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "aliases"

    def __str__(self) -> str:
        return self.name


class Usage(models.Model):
    """What one key has used of one model on one day. It outlasts the key and the model."""

    day = models.DateField(help_text="In UTC.")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    person = models.CharField(max_length=150)
    token_id = models.PositiveIntegerField()
    token = models.CharField(max_length=100, help_text="The key's name.")
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, blank=True, related_name="+")
    model = models.CharField(max_length=128, help_text="The recipe, by whatever name it was asked.")
    requests = models.PositiveBigIntegerField(default=0)
    prompt_tokens = models.PositiveBigIntegerField(default=0)
    completion_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["day", "token_id", "token", "cluster", "model"], name="one_count_a_day"
            )
        ]

    def __str__(self) -> str:
        return f"usage of {self.model} by {self.person} on {self.day}"
