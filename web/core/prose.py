"""Formats a message, which is written for a terminal too, as escaped HTML."""

import re
from datetime import UTC, datetime

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from web.core import terms

CODE = re.compile(r"`([^`\n]+)`")
# How messages give a time. The page's script rewrites it in the reader's zone.
TIME = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC")
TIME_HTML = r'<time datetime="\1T\2Z" data-local>\g<0></time>'


def as_html(text: object) -> SafeString:
    """Return the text with what stands between backticks as code, and its times as local ones."""
    return _format(str(text), explain=False)


def with_terms(text: object) -> SafeString:
    """Return the same as `as_html`, with an explanation on the first use of each technical term.

    The explanation is a button, so this cannot be used inside a link, a label or a summary.
    """
    return _format(str(text), explain=True)


def _format(text: str, explain: bool) -> SafeString:
    explained = set()

    def explain_once(match: re.Match[str]) -> str:
        meaning = terms.meaning_of(match)
        if not explain or meaning in explained:
            return match[0]
        explained.add(meaning)
        return terms.term(match[0])

    html = ""
    for index, part in enumerate(CODE.split(escape(text))):
        is_code = index % 2
        if is_code:
            html += f"<code>{part}</code>"
        else:
            html += terms.TERM.sub(explain_once, TIME.sub(TIME_HTML, part))
    return SafeString(html)


def lead_first(text: str) -> SafeString:
    """Return a heading of which only the first sentence is bold."""
    lead, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    if not rest or lead.count("`") % 2:
        return with_terms(text)
    return format_html('{} <span class="rest">{}</span>', with_terms(lead), with_terms(rest[0]))


def utc(moment: datetime | str) -> str:
    """Return a time, or one in ISO form, as messages give it."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return f"{moment.astimezone(UTC):%F %H:%M} UTC"


def local_time(moment: datetime | str) -> SafeString:
    return as_html(utc(moment))
