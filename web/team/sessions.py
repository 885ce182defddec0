"""Browser sessions: Django's session engine for the panel, and the list of them that a person sees."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from cluster import audit
from cluster.models.team import digest
from cluster.results import Problem
from tasks import pubsub
from web.team import tokens

BACKEND = "django.contrib.auth.backends.ModelBackend"
ORIGIN = "origin"  # in a session's data: when, from where and with what it logged in
STORED_LENGTH = 40  # all that Django's column holds

# In order: Edge also calls itself Chrome, Chrome calls itself Safari, and Android calls itself Linux.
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


class SessionStore(db.SessionStore):
    """Stores a hash of the cookie, so that a copy of the database opens no session."""

    def _get_session_from_db(self) -> Session | None:
        row = Session.objects.filter(
            pk=stored_key(self.session_key), expire_date__gt=timezone.now()
        ).first()
        if row is None:
            self._session_key = None
        return row

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = stored_key(row.session_key)
        return row

    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key))

    def delete(self, session_key: str | None = None) -> None:
        super().delete(stored_key(session_key or self.session_key))


class Login(NamedTuple):
    id: str
    browser: str
    address: str
    created_at: datetime | None
    expires_at: datetime
    current: bool


def log_in(request: HttpRequest, user: User) -> None:
    auth.login(request, user, BACKEND)
    agent = request.headers.get("User-Agent", "")
    names = [_first_match(agent, _BROWSERS) or "A browser", _first_match(agent, _SYSTEMS)]
    request.session[ORIGIN] = {
        "browser": " on ".join(filter(None, names)),
        "address": address_of(request),
        "at": timezone.now().isoformat(),
    }
    SessionStore.clear_expired()


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))[:100]


def of_caller(request: HttpRequest) -> list[Login]:
    """Returns the caller's open sessions, newest first."""
    found = []
    for row, data in _open(tokens.require_own_account(request.user)):
        origin = data.get(ORIGIN, {})
        found.append(
            Login(
                id=row.pk,
                browser=origin.get("browser", "A browser"),
                address=origin.get("address", ""),
                created_at=datetime.fromisoformat(origin["at"]) if origin else None,
                expires_at=row.expire_date,
                current=row.pk == stored_key(request.session.session_key),
            )
        )
    return found


def end(request: HttpRequest, wanted: str) -> None:
    """Ends one of the caller's sessions. Its sockets close within about a second."""
    logins = [one for one in of_caller(request) if one.id == wanted]
    if not logins:
        raise Problem(
            "session.missing",
            "You have no such session. It may have ended already.",
            "List them again.",
        )
    _end(request, logins)


def end_others(request: HttpRequest) -> None:
    _end(request, [one for one in of_caller(request) if not one.current])


def end_all_of(person: User) -> None:
    Session.objects.filter(pk__in=[row.pk for row, _ in _open(person)]).delete()


@transaction.atomic
def _end(request: HttpRequest, logins: list[Login]) -> None:
    Session.objects.filter(pk__in=[one.id for one in logins]).delete()
    for one in logins:
        audit.record(
            request.user,
            "session.end",
            request.user,
            before={"browser": one.browser, "address": one.address},
        )
    transaction.on_commit(pubsub.publish)


def _open(person: User) -> list[tuple[Session, dict[str, Any]]]:
    """A session is tied to the password that the person had when it began. No cookie matches a shorter key."""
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
