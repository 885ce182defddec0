"""Models for roles, tokens, invitations, reservations, notes and the audit log.

Only the hash of a secret is stored.
"""

import hashlib
from datetime import datetime

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from cluster.models.nodes import Cluster, Node

MADE_WITH = "The token that made it."


def digest(secret: str) -> str:
    """Return the hash to store. A plain one will do, since these secrets are long and random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Roles(models.TextChoices):
    VIEWER = "viewer"
    USER = "user"  # a viewer who may also use the models, through the gateway
    OPERATOR = "operator"
    ADMIN = "admin"


class Membership(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    cluster = models.ForeignKey("cluster.Cluster", models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Roles)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["user", "cluster"], name="one_role_a_cluster")
        ]

    def __str__(self) -> str:
        return f"{self.role} of {self.cluster}"


class Token(models.Model):
    """An API token. It acts for its owner, up to `role`, and only on `cluster` if one is named."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Roles, default=Roles.ADMIN)
    cluster = models.ForeignKey(
        "cluster.Cluster", models.CASCADE, null=True, blank=True, related_name="+"
    )
    parent = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, related_name="+", help_text=MADE_WITH
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(
        null=True, blank=True, help_text="Only the data folder's own token has none."
    )
    used_at = models.DateTimeField(null=True, blank=True)
    inference = models.BooleanField(db_default=False, help_text="It reaches only the gateway.")
    max_requests = models.PositiveIntegerField(
        null=True, blank=True, help_text="At the gateway, at once."
    )
    daily_tokens = models.PositiveBigIntegerField(
        null=True, blank=True, help_text="At the gateway: prompts and answers, in a day of UTC."
    )

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def as_caller(self) -> User:
        """Return its owner, marked as calling with this token."""
        vars(self.user)["_token"] = self
        return self.user

    @staticmethod
    def in_use_by(caller: object) -> "Token | None":
        return getattr(caller, "_token", None)

    @property
    def expired(self) -> bool:
        return bool(self.expires_at and self.expires_at <= timezone.now())

    @property
    def reaches_gateway(self) -> bool:
        return self.role != Roles.VIEWER

    @property
    def binds_owner(self) -> bool:
        """Say whether it has a limit that its owner cannot lift."""
        return bool(self.max_requests or self.daily_tokens) and not self.user.is_superuser


class Invitation(models.Model):
    """A link that works once. It makes a panel admin, or gives `role` on each of `clusters`."""

    digest = models.CharField(max_length=64, unique=True)
    admin = models.BooleanField(default=False)
    role = models.CharField(max_length=16, choices=Roles, default=Roles.OPERATOR)
    clusters = models.ManyToManyField("cluster.Cluster", blank=True, related_name="invitations")
    note = models.CharField(max_length=100, blank=True)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+"
    )
    token = models.ForeignKey(
        Token, models.CASCADE, null=True, blank=True, related_name="+", help_text=MADE_WITH
    )
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"invitation {self.pk}"


class PasswordReset(models.Model):
    """A link that lets one person choose a new password, once."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    token = models.ForeignKey(
        Token, models.CASCADE, null=True, blank=True, related_name="+", help_text=MADE_WITH
    )
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"password reset of {self.user}"


class Identity(models.Model):
    """An account at the single sign-on provider.

    It is known by its subject, since names and e-mail addresses can change hands.
    """

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_an_identity")
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class StatusLink(models.Model):
    """A link that shows one cluster's state to whoever holds it."""

    cluster = models.ForeignKey("cluster.Cluster", models.CASCADE, related_name="status_links")
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+"
    )
    token = models.ForeignKey(
        Token, models.CASCADE, null=True, blank=True, related_name="+", help_text=MADE_WITH
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"status link {self.pk}"

    @property
    def expires_at(self) -> datetime | None:
        return self.token.expires_at if self.token else None


MAX_RESERVATION_NOTE = 200
MAX_NOTE = 4000
MAX_REASON = 200


class Reservation(models.Model):
    """One person's hold on some nodes. Once it ends, only the audit log remembers it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="reservations")
    holder = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    nodes = models.ManyToManyField(Node, related_name="reservations")
    note = models.CharField(max_length=MAX_RESERVATION_NOTE, blank=True)
    until = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["until", "id"]

    def __str__(self) -> str:
        return ", ".join(self.node_names)

    @property
    def node_names(self) -> list[str]:
        return [node.name for node in self.nodes.all()]


class Note(models.Model):
    """A note on a node or a cable.

    It refers to them by name, since discovery drops a cable's row whenever the cable is out.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="notes")
    subject = models.CharField(
        max_length=160, help_text="A node, or a cable's ports, as in `spark1:0 spark2:1`."
    )
    text = models.TextField()
    saved_by = models.CharField(max_length=150)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["subject"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "subject"], name="one_note_a_subject")
        ]

    def __str__(self) -> str:
        return self.text


class Notice(models.Model):
    """A message for one person, kept until they dismiss it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.text


class Entry(models.Model):
    """One entry of the audit log."""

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
