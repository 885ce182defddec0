"""Records a job's log lines, steps and results: numbered, without secrets, and in batches."""

import re
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import Error, connection, transaction

from cluster import pubsub, redaction
from cluster.models.jobs import Event, Job
from cluster.results import Result
from tasks.health import monitor, reserve

BATCH_SECONDS = 0.025
CANCEL_POLL_SECONDS = 0.2
ROWS_AN_INSERT = 140  # an old SQLite takes 999 values
MAX_LINES = 2_000_000
MAX_CHARACTERS = 500_000_000
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class NewEvent(NamedTuple):
    number: int
    at: datetime
    kind: str
    node: str
    text: str
    data: dict[str, Any] | None


class Recorder:
    """Takes a job's events from any thread. Its own thread stores them and polls for a cancel."""

    def __init__(self, job: Job, on_cancel: Callable[[], None]) -> None:
        self._job_id, self._on_cancel = job.pk, on_cancel
        self.secrets = redaction.Secrets()
        self._batch: list[NewEvent] = []
        self._count = self._lines = self._characters = 0
        self._full = self._disk_is_full = False
        self._adding = threading.Lock()
        self._has_events = threading.Event()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True, name=f"events-{job.pk}")
        self._thread.start()

    def hide(self, *secrets: str) -> None:
        for secret in secrets:
            self.secrets.add(secret)

    def clean(self, value: Any) -> Any:
        """Return the same JSON without secrets, colours or unprintable characters."""
        if isinstance(value, str):
            # Colours go first, since a highlighter may have put some inside a secret.
            value = _COLOURS.sub("", value)
            return _UNPRINTABLE.sub("\ufffd", self.secrets.mask(value))
        if isinstance(value, dict):
            return {key: self.clean(item) for key, item in value.items()}
        return [self.clean(item) for item in value] if isinstance(value, list | tuple) else value

    def clean_result(self, result: Result) -> dict[str, Any]:
        """Return a result as clean JSON. Its summary may quote an engine's last lines."""
        cleaned: dict[str, Any] = self.clean(result.to_json())
        return cleaned | {"summary": self.secrets.mask_prose(cleaned["summary"])}

    def add(
        self, kind: str, node: str = "", text: str = "", data: dict[str, Any] | None = None
    ) -> None:
        text = self.secrets.mask_prose(self.clean(text))
        data = self.clean(data)
        with self._adding:
            if self._closed.is_set() or (
                kind == Event.Kind.LINE and (self._full or self._disk_is_full)
            ):
                return
            if kind == Event.Kind.LINE:
                self._lines += 1
                self._characters += len(text)
                self._full = self._lines > MAX_LINES or self._characters > MAX_CHARACTERS
                if self._full:
                    limit = f"{MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters"
                    text = f"The log has reached its limit of {limit}. The job goes on."
            self._count += 1
            self._batch.append(
                NewEvent(self._count, datetime.now(UTC), str(kind), node, text, data)
            )
        if not self._has_events.is_set():
            self._has_events.set()

    def close(self) -> None:
        """Return once every event is stored. If that raises, it may be called again."""
        with self._adding:
            self._closed.set()
        self._has_events.set()
        self._thread.join()
        if self._batch:
            self._poll_for_cancel()
        self._flush()

    def _work(self) -> None:
        polled_at = time.monotonic()
        while not self._closed.is_set():
            self._has_events.wait(CANCEL_POLL_SECONDS)
            self._has_events.clear()
            try:
                # Poll before storing, which may keep failing.
                if time.monotonic() - polled_at >= CANCEL_POLL_SECONDS:
                    polled_at = time.monotonic()
                    self._poll_for_cancel()
                    self._poll_disk()
                self._flush()
            except Error as error:
                monitor.log_failure(f"could not store the events of job {self._job_id}", error)
                connection.close()
            self._closed.wait(BATCH_SECONDS)
        connection.close()

    def _poll_for_cancel(self) -> None:
        row = Job.objects.filter(pk=self._job_id)
        for state, asked in row.values_list("state", "cancel_requested"):
            given_up = state == Job.State.INTERRUPTED
            if given_up:  # this worker was taken for dead, and the log has its end
                with self._adding:
                    self._closed.set()
                    self._batch.clear()
            if asked or given_up:
                self._on_cancel()

    def _poll_disk(self) -> None:
        """Leave lines out while the disk's last room is needed for steps, results and endings."""
        short = reserve.is_running_out()
        if short and not self._disk_is_full:
            notice = "The panel's disk is full, so lines are left out until it has room."
            self.add(Event.Kind.LINE, text=notice)
        self._disk_is_full = short

    def _flush(self) -> None:
        batch = self._batch[:]
        if batch:
            _insert(self._job_id, batch)
            with self._adding:
                del self._batch[: len(batch)]
            pubsub.publish(pubsub.job_topic(self._job_id))


def _insert(job_id: int, batch: list[NewEvent]) -> None:
    """Store events by plain SQL. `bulk_create` cannot keep up with a busy engine."""
    adapt = connection.ops.adapt_datetimefield_value
    field = Event._meta.get_field("data")
    statement = (
        f"INSERT INTO {Event._meta.db_table} (job_id, {', '.join(NewEvent._fields)}) VALUES "
    )
    with transaction.atomic(), connection.cursor() as cursor:
        for start in range(0, len(batch), ROWS_AN_INSERT):
            rows = batch[start : start + ROWS_AN_INSERT]
            values: list[Any] = []
            for number, at, kind, node, text, data in rows:
                stored = None if data is None else field.get_db_prep_save(data, connection)
                values += job_id, number, adapt(at), kind, node, text, stored
            cursor.execute(
                statement + ", ".join(["(%s, %s, %s, %s, %s, %s, %s)"] * len(rows)), values
            )
