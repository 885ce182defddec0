"""The models that were launched from recipes."""

import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from cluster import vault
from cluster.models.inventory import Cluster
from cluster.models.jobs import Job
from cluster.results import Problem
from cluster.serving.engines import engine_named
from cluster.serving.shell import Command

LIVE = ("starting", "ready")
CONDITIONS = (
    "starting",
    "ready",
    "unreachable",
    "unknown",
    "stopping",
)  # of one whose state is live
FRESH_SECONDS = 25  # how long a look at a model counts, at the least


class Deployment(models.Model):
    class State(models.TextChoices):
        STARTING = "starting"
        READY = "ready"
        FAILED = "failed"
        STOPPED = "stopped"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="deployments")
    recipe = models.CharField(
        max_length=128, help_text="By name, since a model outlives edits of its recipe."
    )
    model = models.CharField(max_length=255)
    state = models.CharField(max_length=16, choices=State, default=State.STARTING)
    endpoint = models.CharField(max_length=300, blank=True)
    local_url = models.CharField(
        max_length=300, blank=True, help_text="The server as its own node reaches it."
    )
    sealed_secrets = models.TextField(
        blank=True, help_text="Its API key, and what to keep out of its logs."
    )
    ranks = models.JSONField(
        default=list, help_text="Each has node, rank, container, env and argv, secrets masked."
    )
    job = models.ForeignKey(Job, models.SET_NULL, null=True, blank=True, help_text="The launch.")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        null=True,
        blank=True,
        help_text="It outlasts a restart.",
    )
    uncleared = models.JSONField(
        null=True, blank=True, help_text="Nodes from which its ranks have yet to be removed."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(
                fields=["cluster"], condition=models.Q(uncleared__isnull=False), name="uncleared"
            )
        ]

    def __str__(self) -> str:
        return self.recipe

    @property
    def nodes(self) -> list[str]:
        return [rank["node"] for rank in self.ranks]

    @property
    def condition(self) -> str:
        """Return the state to show. It is ready only while the watcher has lately seen it serve."""
        if self.state != self.State.READY:
            return self.state
        keeping = getattr(self, "keeping", None)
        if keeping and keeping.settled:
            return "stopping"
        if keeping and keeping.away:
            return "unreachable"
        fresh_until = (keeping and keeping.fresh_until) or self.created_at + timedelta(
            seconds=FRESH_SECONDS
        )
        return (
            "unknown" if (keeping and keeping.trouble) or fresh_until < timezone.now() else "ready"
        )

    @property
    def generates_text(self) -> bool:
        """Else it embeds or ranks, and may answer a request for a completion with an error."""
        head = self.ranks[0]
        return engine_named(head.get("engine", "")).generates_text(Command(()).plus(*head["argv"]))

    @property
    def api_key(self) -> str:
        return str(json.loads(vault.unseal(self.sealed_secrets) or "{}").get("api_key", ""))

    @property
    def may_need_key(self) -> bool:
        try:
            return bool(self.api_key)
        except Problem:  # whoever asks for the key is told why it cannot be read
            return True

    @property
    def secrets(self) -> list[str]:
        return list(json.loads(vault.unseal(self.sealed_secrets) or "{}").get("hidden", ()))

    @property
    def launch(self) -> dict[str, Any]:
        """The parameters that it was launched with. They may hold secrets."""
        return dict(json.loads(vault.unseal(self.sealed_secrets) or "{}").get("launch", {}))

    @staticmethod
    def seal(
        api_key: str, secrets: tuple[str, ...], launch: dict[str, object] | None = None
    ) -> str:
        """A launch's overrides may be secrets, so its parameters are kept here too."""
        return vault.seal(
            json.dumps({"api_key": api_key, "hidden": secrets, "launch": launch or {}})
        )
