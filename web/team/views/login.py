"""The pages for logging in, joining by a link, and changing or resetting a password."""

from typing import Any

from django.contrib.auth import views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods

from cluster.results import Problem, Result
from tasks.team.people import accounts, invitations, logins, passwords, sso
from web.core.views import go
from web.team import authentication, throttle
from web.team.links import first_page

form_page = require_http_methods(["GET", "HEAD", "POST"])


class LoginForm(AuthenticationForm):
    def clean_username(self) -> str:
        typed = self.cleaned_data["username"]
        known = accounts.named(typed)
        return known.username if known else str(typed)

    def get_invalid_login_error(self) -> ValidationError:
        if self.request and throttle.is_locked(self.request):
            return ValidationError(throttle.Throttled().result.with_fix)
        return ValidationError("The name or the password is wrong, or the account is deactivated.")


@method_decorator([login_not_required, form_page], name="dispatch")
class Login(views.LoginView):
    template_name = "team/people/login.html"
    form_class = LoginForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(**kwargs) | {
            "nobody_yet": not accounts.people().exists(),
            "sso": sso.name(),
        }

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        authentication.log_in(self.request, form.get_user())
        address = authentication.address_of(self.request)
        logins.record_success(form.get_user(), "password", address)
        return HttpResponseRedirect(self.get_success_url())

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        if form.non_field_errors():  # else a box was left empty
            account = accounts.named(form.cleaned_data["username"])
            address = authentication.address_of(self.request)
            logins.record_failure(account, _why_refused(self.request, account), address)
        return super().form_invalid(form)


def _why_refused(request: HttpRequest, account: User | None) -> str:
    if throttle.is_locked(request):
        return "too many wrong passwords"
    if account is None:
        return "no such account"
    return "wrong password" if account.is_active else "deactivated"


@form_page
def change_password(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return render(request, "team/people/password.html", {"revoke": True})
    form = request.POST
    revoke = "revoke" in form
    try:
        authentication.change_password(request, form.get("old", ""), _new_password(form), revoke)
    except Problem as problem:
        context = {"results": problem.results, "revoke": revoke}
        return render(request, "team/people/password.html", context)
    changed = "Your password is changed, and your other browsers are logged out."
    outcome = "are revoked" if revoke else "still work"
    return go(request, "clusters", say=f"{changed} Your tokens and links {outcome}.")


@login_not_required
@form_page
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Make an account from an invitation, or give its role to the account that is logged in."""
    invitation = invitations.find(secret)
    form = request.POST
    results: list[Result] = []
    if invitation and request.method == "POST":
        try:
            if "accept" in form and isinstance(request.user, User):
                invitations.redeem(invitation, request.user)
            else:
                user = accounts.join(secret, form.get("username", ""), _new_password(form))
                authentication.log_in(request, user)
            return redirect(first_page(invitation))
        except Problem as problem:
            results = problem.results
    context = {
        "invitation": invitation,
        "secret": secret,
        "results": results,
        "username": form.get("username", ""),
        "sso": sso.name(),
    }
    return render(request, "team/people/join.html", context, status=200 if invitation else 404)


@login_not_required
@form_page
def reset(request: HttpRequest, secret: str) -> HttpResponse:
    whose = passwords.resettable(secret)
    results: list[Result] = []
    if whose and request.method == "POST":
        try:
            authentication.log_in(
                request, passwords.take_reset(secret, _new_password(request.POST))
            )
            return redirect("clusters")
        except Problem as problem:
            results = problem.results
    context = {"whose": whose, "results": results}
    return render(request, "team/people/reset.html", context, status=200 if whose else 404)


def _new_password(form: QueryDict) -> str:
    if form.get("password") != form.get("again"):
        raise Problem("account.password", "The two passwords differ.", "Type the same one twice.")
    return form.get("password", "")
