"""Findings are written for a terminal too. These filters set them for a page, and escape all that they are given."""

import re

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString


def with_code(text: str) -> SafeString:
    """What stands between backticks becomes code."""
    return SafeString(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(text)))


def lead_first(text: str) -> SafeString:
    """For a heading, of which only the first sentence should be bold."""
    lead, *rest = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    if not rest or lead.count("`") % 2:
        return with_code(text)
    return format_html('{} <span class="rest">{}</span>', with_code(lead), with_code(rest[0]))
