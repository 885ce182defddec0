"""Lists and ends the browser sessions of a person."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.team import digest
from cluster.results import Problem
from tasks.team.people import tokens

ORIGIN = "origin"  # in a session's data: when, from where and with what it logged in
STORED_LENGTH = 40  # all that Django's column holds

# In order, since Edge also calls itself Chrome, Chrome Safari, and Android Linux.
_BROWSERS = {"Edg": "Edge", "Firefox|FxiOS": "Firefox", "Chrom|CriOS": "Chrome", "Safari": "Safari"}
_SYSTEMS = {
    "iPhone|iPad": "iOS",
    "Android": "Android",
    "Windows": "Windows",
    "Mac OS": "macOS",
    "Linux": "Linux",
}


def stored_key(cookie: str | None) -> str:
    return digest(cookie or "")[:STORED_LENGTH]


class Login(NamedTuple):
    id: str
    browser: str
    address: str
    created_at: datetime | None
    expires_at: datetime
    current: bool


def origin_of(agent: str, address: str) -> dict[str, str]:
    """Return what a new session stores under `ORIGIN`."""
    names = [_first_match(agent, _BROWSERS) or "A browser", _first_match(agent, _SYSTEMS)]
    browser = " on ".join(filter(None, names))
    return {"browser": browser, "address": address, "at": timezone.now().isoformat()}


def logins_of(user: access.Person, cookie: str | None) -> list[Login]:
    """Return the user's open sessions, newest first. `cookie` is that of the current one."""
    logins = []
    for row, data in _open(tokens.require_own_account(user)):
        origin = data.get(ORIGIN, {})
        login = Login(
            id=row.pk,
            browser=origin.get("browser", "A browser"),
            address=origin.get("address", ""),
            created_at=datetime.fromisoformat(origin["at"]) if origin else None,
            expires_at=row.expire_date,
            current=row.pk == stored_key(cookie),
        )
        logins.append(login)
    return logins


def end(user: access.Person, wanted: str) -> None:
    """End one of the user's sessions. Its sockets close within about a second."""
    logins = [login for login in logins_of(user, None) if login.id == wanted]
    if not logins:
        summary = "You have no such session. It may have ended already."
        raise Problem("session.missing", summary, "List them again.")
    _end(user, logins)


def end_others(user: access.Person, cookie: str | None) -> None:
    _end(user, [login for login in logins_of(user, cookie) if not login.current])


@transaction.atomic
def _end(user: access.Person, logins: list[Login]) -> None:
    for login in logins:
        Session.objects.filter(pk=login.id).delete()
        before = {"browser": login.browser, "address": login.address}
        audit.record(user, "session.end", user, before=before)


def end_all_of(person: User) -> None:
    Session.objects.filter(pk__in=[row.pk for row, _ in _open(person)]).delete()


def _open(person: User) -> list[tuple[Session, dict[str, Any]]]:
    """Return the person's sessions, with their data.

    A session is tied to the password that it began with. No cookie matches a shorter key.
    """
    rows = Session.objects.filter(expire_date__gt=timezone.now()).order_by("-expire_date")
    decoded = ((row, row.get_decoded()) for row in rows if len(row.pk) == STORED_LENGTH)
    theirs = str(person.pk), person.get_session_auth_hash()
    return [
        (row, data)
        for row, data in decoded
        if (data.get(auth.SESSION_KEY), data.get(auth.HASH_SESSION_KEY)) == theirs
    ]


def _first_match(agent: str, names: dict[str, str]) -> str:
    return next((name for pattern, name in names.items() if re.search(pattern, agent)), "")
