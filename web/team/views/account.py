"""One's own account: its sessions, its API tokens, and its single sign-on."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from cluster import access
from cluster.models.team import digest
from cluster.results import Problem, results_of
from web.core.views import action, cluster_named, page, person, stay
from web.team import invitations, logins, sessions, sso, tokens
from web.team.views.people import shown_once

PURPOSE = "sso"  # in the session: why the browser left for the provider


@page
def index(request: HttpRequest) -> HttpResponse:
    user = person(request)
    context = {
        "tokens": tokens.visible_to(user),
        "sessions": sessions.of_caller(request),
        "clusters": access.clusters_of(user),
        "default_days": tokens.DEFAULT_DAYS,
        "max_days": tokens.MAX_DAYS,
        "sso": sso.name(),
        "connected": user.identities.exists(),
        "connect_key": _connect_key(request),
    }
    return render(request, "team/people/account.html", context)


@action
def add_token(request: HttpRequest) -> HttpResponse:
    form = request.POST
    cluster = cluster_named(request, form["cluster"]) if form.get("cluster") else None
    typed = form.get("days", "").strip() or str(tokens.DEFAULT_DAYS)
    days = int(typed) if typed.isdecimal() and len(typed) < 9 else 0
    token, secret = tokens.create(
        person(request), form.get("name", ""), form.get("role", "viewer"), cluster, days
    )
    return shown_once(request, secret, f"It works until {token.expires_at:%Y-%m-%d}.")


@action
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    tokens.revoke(person(request), get_object_or_404(tokens.visible_to(person(request)), pk=pk))
    return stay(request, "account")


@action
def end_session(request: HttpRequest, session: str) -> HttpResponse:
    sessions.end(request, session)
    return stay(request, "account")


@action
def end_other_sessions(request: HttpRequest) -> HttpResponse:
    sessions.end_others(request)
    return stay(request, "account")


@login_not_required
@require_GET
def leave_for_provider(request: HttpRequest, secret: str = "") -> HttpResponse:
    """A link and not a form, since the content security policy lets no form lead to another site."""
    connecting = request.user.is_authenticated and "connect" in request.GET
    try:
        if connecting and not constant_time_compare(request.GET["connect"], _connect_key(request)):
            raise Problem(
                "sso.stale",
                "The link was out of date, or came from another site.",
                "Start from Account.",
            )
        away = sso.begin(request)
    except Problem as problem:
        return _refused(request, problem)
    after = request.GET.get("next", "")[:2000]
    request.session[PURPOSE] = {
        "connect": connecting,
        "invitation": secret and digest(secret),
        "next": (
            after if after.startswith("/") and url_has_allowed_host_and_scheme(after, None) else "/"
        ),
    }
    return away


@login_not_required
@require_GET
def return_from_provider(request: HttpRequest) -> HttpResponse:
    purpose = request.session.pop(PURPOSE, {})
    try:
        claims = sso.finish(request)
        if purpose.get("connect") and isinstance(request.user, User):
            sso.connect(request.user, claims)
            messages.success(request, f"You can now log in with {sso.name()}.")
            return redirect("account")
        user = sso.account_for(claims, invitations.with_digest(purpose.get("invitation", "")))
    except Problem as problem:
        if purpose:  # else no sign-on was begun here
            logins.record_failure(request, None, f"single sign-on: {problem.result.summary}")
        return _refused(request, problem)
    sessions.log_in(request, user)
    logins.record_success(request, user, "single sign-on")
    return redirect(purpose.get("next", "/"))


@action
def disconnect(request: HttpRequest) -> HttpResponse:
    sso.disconnect(person(request))
    return stay(request, "account")


def _connect_key(request: HttpRequest) -> str:
    """Without it, another site could connect its owner's sign-on to this account."""
    return salted_hmac(
        "sso.connect", request.session.session_key or "", algorithm="sha256"
    ).hexdigest()[:32]


def _refused(request: HttpRequest, problem: Problem) -> HttpResponse:
    return render(
        request, "team/people/sso_refused.html", {"results": results_of(problem)}, status=400
    )
