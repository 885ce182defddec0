"""Models for jobs, their events and observations, and the workers that run them."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models.lookups import In
from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.results import Result

ACTIVE = ("queued", "running")


class HasBandwidth(models.Func):
    """Tests whether a job's output has the key `bandwidth`.

    Django's own lookup passes the key as a parameter, which hides the matching index from SQLite.
    """

    template = "(%(expressions)s -> 'bandwidth') IS NOT NULL"
    output_field = models.BooleanField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(
            compiler, connection, template="JSON_TYPE(%(expressions)s, '$.bandwidth') IS NOT NULL"
        )


FULL = models.Q(HasBandwidth("output"))


def in_any_of(clusters: Iterable[Cluster]) -> models.Q:
    """Return a filter by cluster that keeps SQLite off the index of clusters.

    With that index it would fetch all of their rows, and only then filter and sort.
    """
    return models.Q(In(models.F("cluster") + 0, [cluster.pk for cluster in clusters]))


class Worker(models.Model):
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    runs_jobs = models.BooleanField(default=True, help_text="Else it is a scheduler.")
    beat_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"  # the cluster has a fault
        ERRORED = "errored"  # it could not run, or could not tell
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"  # its worker died

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=32)
    title = models.CharField(max_length=200)
    params = models.JSONField(default=dict)
    sealed_secrets = models.TextField(blank=True, help_text="Wiped when the job ends.")
    exclusive = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    verdict = models.CharField(max_length=8, blank=True)
    results = models.JSONField(default=list)
    output = models.JSONField(
        default=dict, help_text="The keys that this kind of job adds to its JSON."
    )
    cancel_requested = models.BooleanField(default=False)
    pruned = models.BooleanField(
        db_default=False, help_text="Its log and raw samples were removed for their age."
    )
    worker = models.ForeignKey(Worker, models.SET_NULL, null=True, blank=True)
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    token = models.ForeignKey(
        "cluster.Token", models.SET_NULL, null=True, blank=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["cluster", "kind", "-id"]),
            models.Index(fields=["cluster", "state", "kind"], name="job_by_state_and_kind"),
            models.Index(fields=["state"]),
            models.Index(
                fields=["cluster", "kind", "-id"], condition=FULL, name="job_with_bandwidth"
            ),
            models.Index(
                fields=["cluster", "-id"],
                condition=models.Q(exclusive=True),
                name="job_that_changes",
            ),
            models.Index(
                fields=["id"], condition=models.Q(sealed_secrets__gt=""), name="job_with_secrets"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster"],
                condition=models.Q(exclusive=True, state__in=ACTIVE),
                name="one_change_a_cluster",
            )
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    def as_results(self) -> list[Result]:
        return [Result.from_json(result) for result in self.results]


def under_way(clusters: Iterable[Cluster]) -> models.QuerySet[Job]:
    """Return the queued and running jobs, newest first.

    Ordered by id, SQLite would walk all jobs.
    """
    return Job.objects.filter(in_any_of(clusters), state__in=ACTIVE).order_by("-created_at")


def summarised(jobs: models.QuerySet[Job]) -> models.QuerySet[Job]:
    """Return the query with what a list of jobs shows, and without the large columns."""
    return jobs.select_related("cluster", "started_by").defer("results", "output", "cluster__seen")


def last_job(cluster: Cluster, *kinds: str, **conditions: object) -> Job | None:
    """Return the cluster's newest job of these kinds."""
    # One query a kind: asked for several in order of id, SQLite would walk the whole history.
    newest = [cluster.jobs.filter(kind=kind, **conditions).first() for kind in kinds]
    return max(filter(None, newest), key=lambda job: job.pk, default=None)


def last_validation(cluster: Cluster) -> Job | None:
    """Return the newest validation that ran to its end."""
    return last_job(cluster, "validate", state__in=("passed", "failed", "errored"))


def last_measurement(cluster: Cluster) -> Job | None:
    """Return the last validation that measured bandwidth. A quick one does not count."""
    return cluster.jobs.filter(FULL, kind="validate", output__bandwidth__0__isnull=False).first()


class Event(models.Model):
    """A step, log line or result of a job.

    Numbers have no gaps, so a reader needs only a cursor.
    """

    class Kind(models.TextChoices):
        STEP = "step"  # text is the step's name; data has its state: running, done or failed
        LINE = "line"  # the only kind without data
        RESULT = "result"  # data is the result
        END = "end"  # always the last; data has the job's state and verdict

    job = models.ForeignKey(Job, models.CASCADE, related_name="events", db_index=False)
    number = models.PositiveIntegerField()
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=8, choices=Kind)
    node = models.CharField(max_length=255, blank=True)
    text = models.TextField(blank=True)
    data = models.JSONField(null=True, blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="one_event_a_number")]
        indexes = [
            models.Index(
                fields=["job", "number"],
                condition=models.Q(data__isnull=False),
                name="all_but_lines",
            )
        ]

    def __str__(self) -> str:
        return self.text


class Observation(models.Model):
    """What a node reported to a job, less its secrets, so that it can be judged again."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="observations")
    node = models.CharField(max_length=70)
    raw = models.JSONField()

    def __str__(self) -> str:
        return self.node


# The jobs that the watcher or a schedule started.
# Without `has_key`, excluding these would also drop the rows that lack the key.
UNATTENDED = models.Q(
    kind="validate", started_by=None, params__has_key="unattended", params__unattended=True
)


class JobStartSnapshot(models.Model):
    """The state of a cluster when a job began to change it. It is dropped when the job ends."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="start_snapshot")
    state = models.JSONField(help_text="The cluster as it was, for the audit log to compare with.")
    overridden = models.JSONField(
        default=list, help_text="The keys of the claims that an admin set aside."
    )

    def __str__(self) -> str:
        return f"start snapshot of {self.job}"
