"""Tags that show people one another's work: what is under way, reservations and notes."""

import json
from datetime import datetime
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from cluster.models.nodes import Cluster
from cluster.models.team import Note
from cluster.network.wiring import Cable
from tasks import edits
from tasks.network import applied_plans
from tasks.notifications import notices
from tasks.team import current_work, notes

register = template.Library()

MAX_SHOWN = 6  # of each kind, where several clusters share the strip


@register.inclusion_tag("team/sharing/at_work.html", takes_context=True)
def at_work(context: template.Context) -> dict[str, Any]:
    """Of the page's cluster, or else of all that the reader may see."""
    cluster, cluster_status = context.get("cluster"), context.get("cluster_status")
    if cluster and cluster_status:  # the page has read these two anyway
        found = current_work.Work(
            cluster_status.active, cluster_status.running, current_work.reserved([cluster])
        )
    else:
        found = current_work.on([cluster]) if cluster else current_work.seen_by(context["user"])
    shown = {kind: rows if cluster else rows[:MAX_SHOWN] for kind, rows in found._asdict().items()}
    more = sum(len(rows) - len(shown[kind]) for kind, rows in found._asdict().items())
    return {"cluster": cluster, "more": more, **shown}


@register.inclusion_tag("team/sharing/notices.html", takes_context=True)
def own_notices(context: template.Context) -> dict[str, Any]:
    user = context["user"]
    return {"notices": notices.of(user), "user": user, "csrf_token": context.get("csrf_token")}


@register.inclusion_tag("team/sharing/note.html", takes_context=True)
def note_on(context: template.Context, thing: Cable | str) -> dict[str, Any]:
    cluster, subject = context["cluster"], notes.subject_of(thing)
    note = cluster.notes.filter(subject=subject).first() or Note(subject=subject)
    given = {name: context.get(name) for name in ("cluster", "user", "request", "csrf_token")}
    return {"note": note, "version": notes.version_of(note.text), **given}


@register.filter
def plan_version(cluster: Cluster) -> str:
    return edits.version(applied_plans.plan_values(cluster))


@register.filter
def notes_of(cluster: Cluster) -> dict[str, Note]:
    return {note.subject: note for note in cluster.notes.all()}


@register.filter
def about(found: dict[str, Note], thing: Cable | str) -> Note | None:
    return found.get(notes.subject_of(thing))


@register.filter
def local_time(moment: datetime) -> SafeString:
    """A script rewrites it in the reader's zone."""
    return format_html(
        '<time datetime="{}" data-local>{}</time>', moment.isoformat(), f"{moment:%F %H:%M} UTC"
    )


@register.filter
def as_fields(value: Any) -> list[tuple[str, str]]:
    """The `before` or `after` of an audit entry, or the other side of a conflict."""
    pairs = value.items() if isinstance(value, dict) else [] if value is None else [("", value)]
    return [(name.replace("_", " "), _in_words(each)) for name, each in pairs]


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return (
        json.dumps(value, ensure_ascii=False)
        if isinstance(value, dict)
        else ""
        if value is None
        else str(value)
    )
