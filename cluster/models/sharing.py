"""What lets several people use one cluster: reservations, notes, notices, and how each change began."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from cluster.models.inventory import Cluster, Node
from cluster.models.jobs import Job

MAX_RESERVATION_NOTE = 200
MAX_NOTE = 4000
MAX_REASON = 200


class Reservation(models.Model):
    """Once released or over, only the audit log remembers it."""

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
    """Tied to names and not to rows, since discovery drops a cable's row whenever the cable is out."""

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


class Outset(models.Model):
    """How a changing job began. It is dropped when the job ends."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="outset")
    state = models.JSONField(help_text="The cluster as it was, for the audit log to compare with.")
    overridden = models.JSONField(
        default=list, help_text="The keys of the claims that an admin set aside."
    )

    def __str__(self) -> str:
        return f"outset of {self.job}"
