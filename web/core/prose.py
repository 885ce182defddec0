"""Formats a finding's text, which is written for a terminal too, as escaped HTML."""

import re

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString


def with_code(text: str) -> SafeString:
    """Return the text with what stands between backticks as code."""
    return SafeString(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


def lead_first(text: str) -> SafeString:
    """Return a heading of which only the first sentence is bold."""
    lead, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    if not rest or lead.count("`") % 2:
        return with_code(text)
    return format_html('{} <span class="rest">{}</span>', with_code(lead), with_code(rest[0]))
