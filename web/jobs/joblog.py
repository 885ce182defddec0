"""Reads a job's events in pieces, since a log may be larger than the panel's memory or a browser's."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from cluster.models.jobs import Event

Json = dict[str, Any]

BATCH = 2000
WINDOW = 500  # what a page draws at a time
STRETCH = 200_000  # a search looks at no more events in one request, so that the next key press can end it


class Search(BaseModel):
    before: int | None = Field(None, ge=1, lt=2**31, description="Only events with a lower number.")
    node: str = Field("", max_length=255, pattern=r"^[^\x00]*$")
    q: str = Field(
        "",
        max_length=500,
        pattern=r"^[^\x00]*$",
        description="What a line must hold, in any letter case.",
    )


def last(job_id: int) -> tuple[int, bool]:
    """The last event's number, and whether it is the job's end."""
    newest = (
        Event.objects.filter(job=job_id).order_by("-number").values_list("number", "kind").first()
    )
    return (newest[0], newest[1] == Event.Kind.END) if newest else (0, False)


def after(job_id: int, number: int, most: int = BATCH) -> list[Json]:
    return list(_as_json(Event.objects.filter(job=job_id, number__gt=number)[:most]))


def outline(job_id: int, above: int, up_to: int) -> list[Json]:
    """All but the lines."""
    return list(
        _as_json(
            Event.objects.filter(
                job=job_id, number__gt=above, number__lte=up_to, data__isnull=False
            )
        )
    )


def earlier(job_id: int, search: Search) -> Json:
    """The last events that may match. Only lines are searched here: a page words the others, so it searches those."""
    before = search.before or last(job_id)[0] + 1
    floor, needle = max(1, before - STRETCH), search.q.lower()
    events = Event.objects.filter(job=job_id, number__gte=floor, number__lt=before).order_by(
        "-number"
    )
    if search.node:
        events = events.filter(node=search.node)
    if needle:
        events = events.filter(Q(text__icontains=_plainest_part(needle)) | Q(data__isnull=False))
    found: list[Json] = []
    for event in _as_json(events):
        if event["kind"] != Event.Kind.LINE or needle in event["text"].lower():
            found.append(event)
            if len(found) == WINDOW:
                floor = event["number"]
                break
    return {"events": found[::-1], "before": floor}


def as_text(job_id: int, number: int) -> tuple[str, int]:
    """The next piece of the download, and its last number."""
    events = after(job_id, number)
    return "".join(map(_line, events)), events[-1]["number"] if events else number


def _plainest_part(needle: str) -> str:
    """SQLite ignores letter case only in ASCII, so the database is asked for a part that has no other letter."""
    marked = "".join(
        letter if letter.isascii() or letter == letter.upper() else "\0" for letter in needle
    )
    return max(marked.split("\0"), key=len)


def _as_json(events: QuerySet[Event]) -> Iterator[Json]:
    """Without model instances, which would take most of the time."""
    rows = events.values_list("number", "kind", "node", "text", "data", "at")
    for number, kind, node, text, data, at in rows.iterator(WINDOW):
        yield {
            "number": number,
            "kind": kind,
            "node": node,
            "text": text,
            "data": data,
            "at": at.isoformat(),
        }


def _line(event: Json) -> str:
    state = event["data"] and (event["data"].get("state") or event["data"].get("status"))
    words = (f"{event['at'][:19]}Z", event["node"], f"[{state}]" if state else "", event["text"])
    return " ".join(filter(None, words)) + "\n"
