"""Template tags and filters that belong to no one feature: states, times, tabs and forms."""

import shlex
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from cluster import access, text
from cluster.nodes import fingerprints
from web.core import controls, prose, tabs, terms

register = template.Library()
register.filter("listed", text.listed)
register.filter("counted", text.counted)
register.filter("may", access.may)
register.filter("operates", lambda user, cluster: access.may(user, "operator", cluster))
register.filter("administers", lambda user, cluster: access.may(user, "admin", cluster))
register.filter("may_edit", controls.may_edit)
register.filter("as_html", prose.as_html)
register.filter("with_terms", prose.with_terms)
register.filter("utc", prose.utc)
register.filter("local_time", prose.local_time)
register.filter("lead_first", prose.lead_first)
register.filter("shell", shlex.join)
register.filter("fingerprint", fingerprints.fingerprint)
register.simple_tag(terms.term)

# It shows only where its card would otherwise be empty.
WITHHELD = SafeString('<span class="withheld empty">Your role does not allow this.</span>')

# Every state of a result, job, deployment or cable shares one of these looks.
TONES = {
    "pass": ("pass", "passed", "ready", "plugged", "success"),
    "warn": ("warn", "warning"),
    "fail": ("fail", "failed", "unreachable"),
    "unknown": ("unknown", "error", "errored", "interrupted"),
    "busy": ("queued", "running", "starting", "stopping"),
    "info": ("info",),
}


# Any other state is shown by its own name.
STATE_WORDS = {
    "warn": "Warning",
    "fail": "Fault",
    "unknown": "Not checked",
    "error": "Not checked",
    "skip": "Skipped",
    "info": "Note",
}


DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


@register.filter
def tone(state: str) -> str:
    return next((tone for tone, states in TONES.items() if state in states), "idle")


@register.simple_tag
def icon(state: str) -> SafeString:
    return format_html(
        '<svg class="icon {0}" aria-hidden="true"><use href="#icon-{0}"/></svg>', tone(state)
    )


@register.simple_tag
def status(state: str, word: str = "") -> SafeString:
    """Show a state as an icon and a word, never as a colour alone."""
    word = word or STATE_WORDS.get(state, state.title())
    return format_html('<span class="status {}">{}{}</span>', tone(state), icon(state), word)


def _span(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return text.counted(int(seconds // size), unit)
    return ""


@register.filter
def ago(moment: datetime | None) -> str:
    if moment is None:
        return "never"
    span = _span((timezone.now() - moment).total_seconds())
    words = f"{span} ago" if span else "just now"
    html = '<time datetime="{}" title="{}" data-local>{}</time>'
    return format_html(html, moment.isoformat(), prose.utc(moment), words)


@register.filter
def join_text(parts: Iterable[object], separator: str = " ") -> str:
    """Join without escaping, unlike Django's `join`, for a filter that does escape."""
    return separator.join(map(str, parts))


@register.simple_tag(takes_context=True)
def page_query(context: template.Context, parameter: str, number: int) -> str:
    """Return the query of the open page, with another page number in this parameter."""
    query = context["request"].GET.copy()
    query[parameter] = number
    return f"?{query.urlencode()}"


@register.filter
def shortened(name: str, length: int) -> str:
    """Cut out the middle, since the names of a cluster's nodes usually differ at the end."""
    return name if len(name) <= length else f"{name[: length - 7]}…{name[-6:]}"


@register.filter
def is_in(word: str, words: str) -> bool:
    return word in words.split()


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Return each line with its CSS class, less the header, whose path the page gives itself."""
    lines = diff.splitlines()
    if [line[:4] for line in lines[:2]] == ["--- ", "+++ "]:
        del lines[:2]
    return [(DIFF_CLASSES.get(line[:1], "same"), line) for line in lines]


@register.inclusion_tag("core/tabs.html", takes_context=True)
def cluster_tabs(context: template.Context) -> dict[str, Any]:
    route = context["request"].resolver_match.url_name
    current_tab = tabs.tab_of(route)
    pages = tabs.pages_under(current_tab, context["user"], context["cluster"])
    return {
        "cluster": context["cluster"],
        "tabs": tabs.TABS,
        "current_tab": current_tab,
        "pages": [(page, page.is_at(route)) for page in pages],
    }


@register.simple_block_tag(takes_context=True)
def form(
    context: template.Context, content: str, route: str, *args: object, **options: object
) -> SafeString:
    """Return a form that is posted in place, so that a refusal loses nothing that was typed.

    Its options are `id` (needed), `css`, `confirm` (a question), `auto` (post at once) and
    `upload`. It is left out for a person who may not use it: `needs` names a role other than the
    route's, and `on` another cluster.
    """
    if not _may_use(context, route, args, options):
        return WITHHELD
    values = {
        "action": reverse(route, args=args),
        "content": content,
        "csrf_token": context.get("csrf_token"),
    }
    return render_to_string("core/form.html", values | options)


def _may_use(
    context: template.Context, route: str, args: tuple[object, ...], options: Mapping[str, Any]
) -> bool:
    user = context["user"]
    cluster = (
        options.get("on") or context.get("cluster") or getattr(context.get("job"), "cluster", None)
    )
    if route == "start" and cluster and "needs" not in options:
        return controls.may_start(user, cluster, str(args[1]))
    need = options.get("needs") or controls.NEEDS.get(route, "operator")
    return controls.may_use(user, need, cluster, context.get("recipe"))


def hidden_inputs(pairs: Iterable[tuple[str, object]]) -> SafeString:
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)
