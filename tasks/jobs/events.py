"""Numbers a job's events, strips secrets from them, stores them in batches and rings the bell."""

import re
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import Error, connection, transaction

from cluster import redaction
from cluster.models.jobs import Event, Job
from cluster.results import Result
from tasks import pubsub
from tasks.health import monitor, reserve

BATCH_SECONDS = 0.025
CANCEL_POLL_SECONDS = 0.2
ROWS_AN_INSERT = 140  # an old SQLite takes 999 values
MAX_LINES = 2_000_000
MAX_CHARACTERS = 500_000_000
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Said(NamedTuple):
    number: int
    at: datetime
    kind: str
    node: str
    text: str
    data: dict[str, Any] | None


class Recorder:
    """Any thread may add. One thread of its own writes, and also looks out for a request to cancel."""

    def __init__(self, job: Job, on_cancel: Callable[[], None]) -> None:
        self._job_id, self._on_cancel = job.pk, on_cancel
        self.secrets = redaction.Secrets()
        self._batch: list[Said] = []
        self._count = self._lines = self._characters = 0
        self._full = self._short_of_room = False
        self._adding = threading.Lock()
        self._news = threading.Event()
        self._closed = False
        self._thread = threading.Thread(target=self._work, daemon=True, name=f"events-{job.pk}")
        self._thread.start()

    def hide(self, secret: str) -> None:
        self.secrets.add(secret)

    def clean(self, value: Any) -> Any:
        """The same JSON, fit to be stored and shown."""
        if isinstance(value, str):
            value = _COLOURS.sub(
                "", value
            )  # first, since a highlighter may have put some inside a secret
            return _UNPRINTABLE.sub("\ufffd", self.secrets.mask(value))
        if isinstance(value, dict):
            return {key: self.clean(item) for key, item in value.items()}
        return [self.clean(item) for item in value] if isinstance(value, list | tuple) else value

    def clean_result(self, result: Result) -> dict[str, Any]:
        """A summary may quote an engine's last lines."""
        cleaned: dict[str, Any] = self.clean(result.to_json())
        return cleaned | {"summary": self.secrets.mask_prose(cleaned["summary"])}

    def add(
        self, kind: str, node: str = "", text: str = "", data: dict[str, Any] | None = None
    ) -> None:
        text, data = self.secrets.mask_prose(self.clean(text)), self.clean(data)
        with self._adding:
            if self._closed or (kind == Event.Kind.LINE and (self._full or self._short_of_room)):
                return
            if kind == Event.Kind.LINE:
                self._lines, self._characters = self._lines + 1, self._characters + len(text)
                self._full = self._lines > MAX_LINES or self._characters > MAX_CHARACTERS
                if self._full:
                    limit = f"{MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters"
                    text = f"The log has reached its limit of {limit}. The job goes on."
            self._count += 1
            self._batch.append(Said(self._count, datetime.now(UTC), str(kind), node, text, data))
        if not self._news.is_set():
            self._news.set()

    def close(self) -> None:
        """Returns once all is stored. If that raises, it may be called again."""
        with self._adding:
            self._closed = True
        self._news.set()
        self._thread.join()
        if self._batch:
            self._look_for_a_stop()
        self._flush()

    def _work(self) -> None:
        looked_at = time.monotonic()
        while not self._closed:
            self._news.wait(CANCEL_POLL_SECONDS)
            self._news.clear()
            try:
                if (
                    time.monotonic() - looked_at >= CANCEL_POLL_SECONDS
                ):  # first, since storing may keep failing
                    looked_at = time.monotonic()
                    self._look_for_a_stop()
                    self._look_at_room()
                self._flush()
            except Error as error:
                monitor.log_failure(f"could not store the events of job {self._job_id}", error)
                connection.close()
            if not self._closed:
                time.sleep(BATCH_SECONDS)
        connection.close()

    def _look_for_a_stop(self) -> None:
        for state, asked in Job.objects.filter(pk=self._job_id).values_list(
            "state", "cancel_requested"
        ):
            given_up = state == Job.State.INTERRUPTED
            if given_up:  # this worker was taken for dead, and the log has its end
                with self._adding:
                    self._closed = True
                    self._batch.clear()
            if asked or given_up:
                self._on_cancel()

    def _look_at_room(self) -> None:
        """Leave lines out while the last of the reserve is needed for steps, results and endings."""
        short = reserve.is_running_out()
        if short and not self._short_of_room:
            self.add(
                Event.Kind.LINE,
                text="The panel's disk is full, so lines are left out until it has room.",
            )
        self._short_of_room = short

    def _flush(self) -> None:
        batch = self._batch[:]
        if batch:
            _insert(self._job_id, batch)
            with self._adding:
                del self._batch[: len(batch)]
            pubsub.publish(pubsub.job_topic(self._job_id))


def _insert(job_id: int, batch: list[Said]) -> None:
    """In plain SQL: `bulk_create` takes several times as long, and cannot keep up with a busy engine."""
    adapt, field = connection.ops.adapt_datetimefield_value, Event._meta.get_field("data")
    statement = f"INSERT INTO {Event._meta.db_table} (job_id, {', '.join(Said._fields)}) VALUES "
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
