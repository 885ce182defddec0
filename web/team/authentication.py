"""Logs a browser in, and checks the old password before a change. The rest is in tasks/team."""

from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest

from cluster import access
from cluster.results import Problem
from tasks.team.people import logins, passwords, sessions, tokens
from web.team import throttle

BACKEND = "django.contrib.auth.backends.ModelBackend"


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))[:100]


def log_in(request: HttpRequest, user: User) -> None:
    auth.login(request, user, BACKEND)
    agent = request.headers.get("User-Agent", "")
    request.session[sessions.ORIGIN] = sessions.origin_of(agent, address_of(request))
    request.session.clear_expired()


def change_password(request: HttpRequest, old: str, new: str, revoke: bool) -> None:
    """Change the caller's password, and keep only this browser logged in.

    Guessing the old one is throttled like a login.
    """
    user = tokens.require_own_account(request.user)
    by_token = access.token_of(user) is not None
    needs_old = user.has_usable_password() or by_token
    if needs_old and not auth.authenticate(request, username=user.username, password=old):
        logins.record_failure(user, "wrong old password, when changing it", address_of(request))
        if throttle.is_locked(request):
            raise throttle.Throttled
        raise Problem("account.password", "The old password is wrong.", "Type it again.")
    passwords.change(user, new, revoke)
    if not by_token:
        auth.update_session_auth_hash(request, user)
