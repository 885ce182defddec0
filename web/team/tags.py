"""Template tags that show people one another's work: jobs, reservations and notes."""

import re
from contextlib import suppress
from typing import Any

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString

from cluster.models.nodes import Cluster
from cluster.models.team import Note
from cluster.network.wiring import Cable
from tasks.notifications import notices
from tasks.team import audit_words, current_work, notes
from web.core import prose

register = template.Library()
register.filter("action_in_words", audit_words.sentence)
register.filter("labelled", audit_words.labelled)

MAX_SHOWN = 6  # of each kind, where several clusters share the strip
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)")


@register.inclusion_tag("team/sharing/work_in_progress.html", takes_context=True)
def work_in_progress(context: template.Context) -> dict[str, Any]:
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
def audit_value(text: str) -> SafeString:
    """Return a stored value as it is, unless it is a time."""
    if prose.TIME.fullmatch(text):
        return prose.as_html(text)
    if ISO_TIME.fullmatch(text):
        with suppress(ValueError):
            return prose.local_time(text)
    return escape(text)


@register.filter
def date_or_text(value: str) -> str:
    """Return the type of input for a searched time. An address may give a span, such as 7d."""
    return "date" if re.fullmatch(r"(\d{4}-\d\d-\d\d)?", value) else "text"
