"""Reads the audit log: what a person may see of it, searched, and as a file."""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Entry
from cluster.results import Problem
from cluster.team import audit_file
from cluster.team.audit_file import COLUMNS, FORMATS
from cluster.team.time_parsing import read_past
from cluster.text import tidy

PANEL = "Patchbay"  # stands for the panel itself where a person's name would be
MAX_WORDS = 10
ROWS_A_READ = 500


class Search(BaseModel):
    q: str = Field(
        "", description="Words, or phrases in quotes, that must all occur somewhere in the entry."
    )
    who: str = Field("", description=f"A user name, or {PANEL} for what the panel did by itself.")
    action: str = Field("", description="Such as `node.edit`, or `node` for all of its kind.")
    since: str = Field("", description="Such as 7d, yesterday or 2026-03-01.")
    until: str = Field("", description="Likewise. A day includes its end.")
    zone: str = Field("UTC", description="For times that name no offset.")


def visible_to(user: access.Person) -> QuerySet[Entry]:
    """A cluster's entries go with its viewers, and recipes are everybody's. The rest is for the panel's admins."""
    access.require(user, "viewer")
    entries = Entry.objects.defer("words")
    if access.may(user, "admin"):
        return entries
    return entries.filter(
        Q(cluster__in=access.clusters_of(user)) | Q(cluster_name="", action__startswith="recipe.")
    )


def find(user: access.Person, search: Search, cluster: Cluster | None = None) -> QuerySet[Entry]:
    """Newest first."""
    entries = visible_to(user).filter(cluster=cluster) if cluster else visible_to(user)
    text, who, action = (
        audit.storable(tidy(each)).strip() for each in (search.q, search.who, search.action)
    )
    words = [
        phrase or word for phrase, word in re.findall(r'["“]([^"”]+)["”]|(\S+)', text.casefold())
    ]
    if len(words) > MAX_WORDS or len(text) > 500:
        raise Problem(
            "audit.search",
            f"A search holds at most {MAX_WORDS} words and 500 characters.",
            "Shorten it.",
        )
    for word in words:
        entries = entries.filter(words__contains=word)
    if who:
        entries = entries.filter(
            Q(who__iexact=who) | Q(who="" if who.lower() == PANEL.lower() else who)
        )
    action = action.lower().rstrip(".*")
    if action:
        entries = entries.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    if search.since.strip():
        entries = entries.filter(at__gte=read_past(search.since, timezone.now(), search.zone))
    if search.until.strip():
        entries = entries.filter(
            at__lt=read_past(search.until, timezone.now(), search.zone, end=True)
        )
    return entries


def to_json(entry: Entry) -> dict[str, Any]:
    known = {
        "at": f"{entry.at:%FT%T}Z",
        "who": entry.who or None,
        "cluster": entry.cluster_name or None,
    }
    known["token"] = entry.token or None
    return {name: known[name] if name in known else getattr(entry, name) for name in COLUMNS}


def export(entries: QuerySet[Entry], form: str) -> Iterator[str]:
    """A piece at a time: years of entries may be larger than the panel's memory."""
    if form not in FORMATS:
        raise Problem(
            "audit.format", f"The log cannot be exported as “{form[:20]}”.", "Choose csv or json."
        )
    return audit_file.pieces(_batches(entries), form)


def _batches(entries: QuerySet[Entry]) -> Iterator[list[dict[str, Any]]]:
    rest = entries
    while batch := list(rest[:ROWS_A_READ]):
        yield [to_json(entry) for entry in batch]
        rest = entries.filter(pk__lt=batch[-1].pk)
