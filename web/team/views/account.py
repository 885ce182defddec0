"""The Account page: one's own sessions, personal keys and API tokens."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from cluster import access
from cluster.gateway import clients
from tasks.team.people import key_limits, sessions, sso, tokens
from web.core.forms import fields, whole_number
from web.core.views import action, cluster_named, page, stay
from web.team.links import shown_once
from web.team.views.sso import connect_key


@page
def index(request: HttpRequest) -> HttpResponse:
    user = tokens.require_own_account(request.user)
    visible = tokens.visible_to(user)
    context = {
        "keys": [token for token in visible if token.inference],
        "tokens": [token for token in visible if not token.inference],
        "sessions": sessions.logins_of(user, request.session.session_key),
        "clusters": access.clusters_of(user),
        "used_clusters": access.clusters_of(user, "user"),
        "default_days": tokens.DEFAULT_DAYS,
        "max_days": tokens.MAX_DAYS,
        "sso": sso.name(),
        "connected": user.identities.exists(),
        "connect_key": connect_key(request),
    }
    return render(request, "team/people/account.html", context)


@action
def add_token(request: HttpRequest, inference: bool = False) -> HttpResponse:
    form = request.POST
    cluster = cluster_named(request, form["cluster"]) if form.get("cluster") else None
    typed = form.get("days", "").strip() or str(tokens.DEFAULT_DAYS)
    days = whole_number(typed) or 0
    token, secret = tokens.create(
        request.user, form.get("name", ""), form.get("role"), cluster, days, inference
    )
    terms = f"It works until {token.expires_at:%Y-%m-%d}."
    return shown_once(request, secret, terms, clients.KEY if inference else "")


@action
def limit_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(tokens.visible_to(request.user), pk=pk)
    limits = map(_limit, fields(request, "max_requests", "daily_tokens"))
    key_limits.set_limits(request.user, token, *limits)
    return stay(request, "account")


def _limit(typed: str) -> int | None:
    """Return None for an empty field. What is no number becomes 0, which is refused."""
    if not typed.strip():
        return None
    return whole_number(typed.strip(), max_digits=15) or 0


@action
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    tokens.revoke(request.user, get_object_or_404(tokens.visible_to(request.user), pk=pk))
    return stay(request, "account")


@action
def end_session(request: HttpRequest, session: str) -> HttpResponse:
    sessions.end(request.user, session)
    return stay(request, "account")


@action
def end_other_sessions(request: HttpRequest) -> HttpResponse:
    sessions.end_others(request.user, request.session.session_key)
    return stay(request, "account")
