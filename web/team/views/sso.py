"""The pages that lead to the single sign-on provider and back."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from cluster.models.team import digest
from cluster.results import Problem
from tasks.team.people import invitations, logins, sso
from web.core.views import action, stay
from web.team import authentication, oidc
from web.team.links import first_page

PURPOSE = "sso"  # in the session: why the browser left for the provider


@login_not_required
@require_GET
def leave_for_provider(request: HttpRequest, secret: str = "") -> HttpResponse:
    """Send the browser to the provider.

    It takes a link, since the content security policy lets no form lead to another site.
    """
    connecting = request.user.is_authenticated and "connect" in request.GET
    try:
        if connecting and not constant_time_compare(request.GET["connect"], connect_key(request)):
            summary = "The link was out of date, or came from another site."
            raise Problem("sso.stale", summary, "Start from Account.")
        away = oidc.begin(request)
    except Problem as problem:
        return _refused(request, problem)
    after = request.GET.get("next", "")[:2000]
    is_local = after.startswith("/") and url_has_allowed_host_and_scheme(after, None)
    request.session[PURPOSE] = {
        "connect": connecting,
        "invitation": secret and digest(secret),
        "next": after if is_local else "",
    }
    return away


@login_not_required
@require_GET
def return_from_provider(request: HttpRequest) -> HttpResponse:
    purpose = request.session.pop(PURPOSE, {})
    try:
        claims = oidc.finish(request)
        if purpose.get("connect") and isinstance(request.user, User):
            sso.connect(request.user, claims)
            messages.success(request, f"You can now log in with {sso.name()}.")
            return redirect("account")
        invitation = invitations.with_digest(purpose.get("invitation", ""))
        user = sso.account_for(claims, invitation)
    except Problem as problem:
        if purpose:  # else no sign-on was begun here
            reason = f"single sign-on: {problem.result.summary}"
            logins.record_failure(None, reason, authentication.address_of(request))
        return _refused(request, problem)
    authentication.log_in(request, user)
    logins.record_success(user, "single sign-on", authentication.address_of(request))
    return redirect(purpose.get("next") or first_page(invitation))


@action
def disconnect(request: HttpRequest) -> HttpResponse:
    sso.disconnect(request.user)
    return stay(request, "account")


def connect_key(request: HttpRequest) -> str:
    """Return the key that keeps another site from connecting its own sign-on to this account."""
    session = request.session.session_key or ""
    return salted_hmac("sso.connect", session, algorithm="sha256").hexdigest()[:32]


def _refused(request: HttpRequest, problem: Problem) -> HttpResponse:
    return render(request, "team/people/sso_refused.html", {"results": problem.results}, status=400)
