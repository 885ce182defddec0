"""Reads a job's log in pieces, since it may not fit the panel's memory or a browser's."""

from collections.abc import Iterator

from django.db import connection
from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from cluster.models.jobs import Event
from cluster.models.nodes import Cluster
from tasks.jobs.output import Json

BATCH = 2000
WINDOW = 500  # what a page draws at a time
# A search looks at no more events in one request, so that the next key press can end it.
STRETCH = 200_000


class Search(BaseModel):
    before: int | None = Field(None, ge=1, lt=2**31, description="Only events with a lower number.")
    node: str = Field("", max_length=255, pattern=r"^[^\x00]*$")
    q: str = Field(
        "",
        max_length=500,
        pattern=r"^[^\x00]*$",
        description="What a line must hold, in any letter case.",
    )


def cluster_of(job_id: int) -> Cluster:
    return Cluster.objects.only("pk").get(jobs=job_id)


def last(job_id: int) -> tuple[int, bool]:
    """Return the last event's number, and whether it is the job's end.

    It is plain SQL, since a waiting command asks many times a second.
    """
    table = Event._meta.db_table
    with connection.cursor() as cursor:
        query = f"SELECT number, kind FROM {table} WHERE job_id = %s ORDER BY number DESC LIMIT 1"
        cursor.execute(query, [job_id])
        number, kind = cursor.fetchone() or (0, "")
    return number, kind == Event.Kind.END


def after(job_id: int, number: int, most: int = BATCH) -> list[Json]:
    return list(_as_json(Event.objects.filter(job=job_id, number__gt=number)[:most]))


def outline(job_id: int, above: int, up_to: int) -> list[Json]:
    """Return the events between two numbers, less the lines of output."""
    events = Event.objects.filter(job=job_id, number__gt=above, number__lte=up_to)
    return list(_as_json(events.filter(data__isnull=False)))


def earlier(job_id: int, search: Search) -> Json:
    """Return the last events that may match.

    Only lines are searched here. The page words the other events, so it searches those itself.
    """
    before = search.before or last(job_id)[0] + 1
    floor = max(1, before - STRETCH)
    needle = search.q.lower()
    events = Event.objects.filter(job=job_id, number__gte=floor, number__lt=before)
    if search.node:
        events = events.filter(node=search.node)
    if needle:
        events = events.filter(Q(text__icontains=_plainest_part(needle)) | Q(data__isnull=False))
    matches: list[Json] = []
    for event in _as_json(events.order_by("-number")):
        if event["kind"] != Event.Kind.LINE or needle in event["text"].lower():
            matches.append(event)
            if len(matches) == WINDOW:
                floor = event["number"]
                break
    return {"events": matches[::-1], "before": floor}


def as_text(job_id: int) -> Iterator[str]:
    """Yield the whole log as text, a batch of events at a time."""
    cursor = 0
    while events := after(job_id, cursor):
        yield "".join(map(_line, events))
        cursor = events[-1]["number"]


def _plainest_part(needle: str) -> str:
    """Return the longest part that SQLite can match in any case, which it does only in ASCII."""
    marked = "".join(
        letter if letter.isascii() or letter == letter.upper() else "\0" for letter in needle
    )
    return max(marked.split("\0"), key=len)


def _as_json(events: QuerySet[Event]) -> Iterator[Json]:
    """Yield the events without making model instances, which would take most of the time."""
    for row in events.values("number", "kind", "node", "text", "data", "at").iterator(WINDOW):
        yield {**row, "at": row["at"].isoformat()}


def _line(event: Json) -> str:
    state = event["data"] and (event["data"].get("state") or event["data"].get("status"))
    words = (f"{event['at'][:19]}Z", event["node"], f"[{state}]" if state else "", event["text"])
    return " ".join(filter(None, words)) + "\n"
