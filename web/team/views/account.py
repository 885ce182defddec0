"""The Account page: one's own sessions and API tokens."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from cluster import access
from tasks.team.people import sessions, sso, tokens
from web.core.forms import whole_number
from web.core.views import action, cluster_named, page, stay
from web.team.links import shown_once
from web.team.views.sso import connect_key


@page
def index(request: HttpRequest) -> HttpResponse:
    user = tokens.require_own_account(request.user)
    context = {
        "tokens": tokens.visible_to(user),
        "sessions": sessions.logins_of(user, request.session.session_key),
        "clusters": access.clusters_of(user),
        "default_days": tokens.DEFAULT_DAYS,
        "max_days": tokens.MAX_DAYS,
        "sso": sso.name(),
        "connected": user.identities.exists(),
        "connect_key": connect_key(request),
    }
    return render(request, "team/people/account.html", context)


@action
def add_token(request: HttpRequest) -> HttpResponse:
    form = request.POST
    cluster = cluster_named(request, form["cluster"]) if form.get("cluster") else None
    typed = form.get("days", "").strip() or str(tokens.DEFAULT_DAYS)
    days = whole_number(typed) or 0
    token, secret = tokens.create(
        request.user, form.get("name", ""), form.get("role", "viewer"), cluster, days
    )
    return shown_once(request, secret, f"It works until {token.expires_at:%Y-%m-%d}.")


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
