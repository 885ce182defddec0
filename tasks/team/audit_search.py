"""Searches and exports the part of the audit log that a person may see."""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from cluster import access, audit
from cluster.export import FORMATS
from cluster.models.nodes import Cluster
from cluster.models.team import Entry
from cluster.results import Problem
from cluster.team import audit_file
from cluster.team.audit_file import COLUMNS
from cluster.team.time_parsing import read_past
from cluster.text import tidy
from tasks.team.audit_words import actions_with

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
    """Return the entries about the user's clusters and about recipes. A panel admin gets all."""
    access.require(user, "viewer")
    entries = Entry.objects.defer("words")
    if access.may(user, "admin"):
        return entries
    return entries.filter(
        Q(cluster__in=access.clusters_of(user)) | Q(cluster_name="", action__startswith="recipe.")
    )


def find(
    user: access.Person, search: Search, cluster: Cluster | None = None, before: int | None = None
) -> QuerySet[Entry]:
    """Return the matching entries, newest first. `before` is an entry's id."""
    entries = visible_to(user)
    if before is not None:
        entries = entries.filter(pk__lt=before)
    if cluster:
        entries = entries.filter(cluster=cluster)
    for word in _words(_clean(search.q)):
        entries = entries.filter(Q(words__contains=word) | Q(action__in=actions_with(word)))
    who = _clean(search.who)
    if who:
        stored_as = "" if who.lower() == PANEL.lower() else who
        entries = entries.filter(Q(who__iexact=who) | Q(who=stored_as))
    action = _clean(search.action).lower().rstrip(".*")
    if action:
        entries = entries.filter(Q(action=action) | Q(action__startswith=f"{action}."))
    now = timezone.now()
    if search.since.strip():
        entries = entries.filter(at__gte=read_past(search.since, now, search.zone))
    if search.until.strip():
        entries = entries.filter(at__lt=read_past(search.until, now, search.zone, end=True))
    return entries


def _clean(text: str) -> str:
    return audit.storable(tidy(text)).strip()


def _words(text: str) -> list[str]:
    """Return the words of a search. A phrase in quotes counts as one."""
    matches = re.findall(r'["“]([^"”]+)["”]|(\S+)', text.casefold())
    if len(matches) > MAX_WORDS or len(text) > 500:
        summary = f"A search holds at most {MAX_WORDS} words and 500 characters."
        raise Problem("audit.search", summary, "Shorten it.")
    return [phrase or word for phrase, word in matches]


def to_json(entry: Entry) -> dict[str, Any]:
    converted = {
        "at": f"{entry.at:%FT%T}Z",
        "who": entry.who or None,
        "cluster": entry.cluster_name or None,
        "token": entry.token or None,
    }
    return {
        name: converted[name] if name in converted else getattr(entry, name) for name in COLUMNS
    }


def export(entries: QuerySet[Entry], form: str) -> Iterator[str]:
    """Return the file in pieces, since years of entries may not fit the panel's memory."""
    if form not in FORMATS:
        summary = f"The log cannot be exported as “{form[:20]}”."
        raise Problem("audit.format", summary, "Choose csv or json.")
    return audit_file.pieces(_batches(entries), form)


def _batches(entries: QuerySet[Entry]) -> Iterator[list[dict[str, Any]]]:
    rest = entries
    while batch := list(rest[:ROWS_A_READ]):
        yield [to_json(entry) for entry in batch]
        rest = entries.filter(pk__lt=batch[-1].pk)
