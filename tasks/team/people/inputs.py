"""Checks the role, name or note that is typed for an invitation, a link or a token."""

from cluster import access
from cluster.results import Problem
from cluster.text import tidy

MAX_LABEL = 100


def role(text: str) -> access.Role:
    for known in access.ROLES:
        if known == tidy(text).strip().lower():
            return known
    summary = f"“{text[:40]}” is not a role."
    raise Problem("account.role", summary, "Choose viewer, user, operator or admin.")


def label(text: str) -> str:
    text = " ".join(tidy(text).split())
    if len(text) > MAX_LABEL or not text.isprintable():
        summary = f"A name or note is one line of at most {MAX_LABEL} characters."
        raise Problem("account.label", summary, "Shorten it.")
    return text
