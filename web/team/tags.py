"""Template tags that show people one another's work: jobs, reservations and notes."""

import json
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from cluster.models.nodes import Cluster
from cluster.models.team import Note
from cluster.network.wiring import Cable
from tasks.notifications import notices
from tasks.team import current_work, notes

register = template.Library()

MAX_SHOWN = 6  # of each kind, where several clusters share the strip


@register.inclusion_tag("team/sharing/at_work.html", takes_context=True)
def at_work(context: template.Context) -> dict[str, Any]:
    """Show the work on the page's cluster, or else on all that the reader may see."""
    cluster = context.get("cluster")
    status = context.get("cluster_status")
    if cluster and status:  # the page has read the jobs and models anyway
        reserved = list(current_work.reserved([cluster]))
        work = current_work.Work(status.active, status.running, reserved)
    else:
        work = current_work.on([cluster]) if cluster else current_work.seen_by(context["user"])
    by_kind = work._asdict()
    shown = {kind: rows if cluster else rows[:MAX_SHOWN] for kind, rows in by_kind.items()}
    more = sum(map(len, by_kind.values())) - sum(map(len, shown.values()))
    return {"cluster": cluster, "more": more, **shown}


@register.inclusion_tag("team/sharing/notices.html", takes_context=True)
def own_notices(context: template.Context) -> dict[str, Any]:
    user = context["user"]
    return {"notices": notices.of(user), "user": user, "csrf_token": context.get("csrf_token")}


@register.inclusion_tag("team/sharing/note.html", takes_context=True)
def note_on(context: template.Context, thing: Cable | str) -> dict[str, Any]:
    note = notes.note_on(context["cluster"], notes.subject_of(thing))
    passed_on = {name: context.get(name) for name in ("cluster", "user", "request", "csrf_token")}
    return {"note": note, "version": notes.version_of(note.text), **passed_on}


@register.filter
def notes_of(cluster: Cluster) -> dict[str, Note]:
    return {note.subject: note for note in cluster.notes.all()}


@register.filter
def about(by_subject: dict[str, Note], thing: Cable | str) -> Note | None:
    return by_subject.get(notes.subject_of(thing))


@register.filter
def local_time(moment: datetime) -> SafeString:
    """Show a time in UTC. A script rewrites it in the reader's zone."""
    return format_html(
        '<time datetime="{}" data-local>{}</time>', moment.isoformat(), f"{moment:%F %H:%M} UTC"
    )


@register.filter
def as_fields(value: Any) -> list[tuple[str, str]]:
    """Return the `before` or `after` of an audit entry, or a conflict's other side, as text."""
    if value is None:
        return []
    values = value if isinstance(value, dict) else {"": value}
    return [(name.replace("_", " "), _in_words(item)) for name, item in values.items()]


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
