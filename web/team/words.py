"""Reads the short texts that people give with a role, a link or a token."""

from cluster import access
from cluster.results import Problem
from cluster.text import tidy

MAX_LABEL = 100


def role(text: str) -> access.Role:
    for known in access.ROLES:
        if known == tidy(text).strip().lower():
            return known
    raise Problem(
        "account.role", f"“{text[:40]}” is not a role.", "Choose viewer, operator or admin."
    )


def label(text: str) -> str:
    text = " ".join(tidy(text).split())
    if len(text) > MAX_LABEL or not text.isprintable():
        raise Problem(
            "account.label",
            f"A name or note is one line of at most {MAX_LABEL} characters.",
            "Shorten it.",
        )
    return text
