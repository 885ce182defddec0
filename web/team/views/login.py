"""Getting in: logging in, joining by a link, and passwords."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods
from django.views.generic import View

from cluster.results import Problem, Result, results_of
from web.team import accounts, invitations, logins, passwords, sessions, sso, throttle

form_page = require_http_methods(["GET", "HEAD", "POST"])


class LoginForm(AuthenticationForm):
    def clean_username(self) -> str:
        known = accounts.named(typed := self.cleaned_data["username"])
        return known.username if known else str(typed)

    def get_invalid_login_error(self) -> ValidationError:
        if self.request and throttle.is_locked(self.request):
            wait = throttle.Throttled().result
            return ValidationError(f"{wait.summary} {wait.fix}")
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
        sessions.log_in(self.request, form.get_user())
        logins.record_success(self.request, form.get_user(), "password")
        return HttpResponseRedirect(self.get_success_url())

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        if form.non_field_errors():  # else a box was left empty
            account = accounts.named(form.cleaned_data["username"])
            logins.record_failure(self.request, account, _why_refused(self.request, account))
        return super().form_invalid(form)


def _why_refused(request: HttpRequest, account: User | None) -> str:
    if throttle.is_locked(request):
        return "too many wrong passwords"
    if account is None:
        return "no such account"
    return "wrong password" if account.is_active else "deactivated"


class PasswordChange(View):
    def get(self, request: HttpRequest, results: list[Result] | None = None) -> HttpResponse:
        revoke = request.method != "POST" or "revoke" in request.POST
        return render(request, "team/people/password.html", {"results": results, "revoke": revoke})

    def post(self, request: HttpRequest) -> HttpResponse:
        revoke = "revoke" in request.POST
        try:
            passwords.change(
                request, request.POST.get("old", ""), _new_password(request.POST), revoke
            )
        except Problem as problem:
            return self.get(request, results_of(problem))
        tokens = (
            "Your tokens and links are revoked." if revoke else "Your tokens and links still work."
        )
        messages.success(
            request, f"Your password is changed, and your other browsers are logged out. {tokens}"
        )
        return redirect("clusters")


@login_not_required
@form_page
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Somebody who is logged in may take the link's role into that account."""
    invitation, form = invitations.find(secret), request.POST
    results: list[Result] = []
    if invitation and request.method == "POST":
        try:
            if "accept" in form and isinstance(request.user, User):
                invitations.redeem(invitation, request.user)
            else:
                user = accounts.join(secret, form.get("username", ""), _new_password(form))
                sessions.log_in(request, user)
            return redirect("clusters")
        except Problem as problem:
            results = results_of(problem)
    context = {
        "invitation": invitation,
        "secret": secret,
        "results": results,
        "username": form.get("username", ""),
    }
    return render(
        request,
        "team/people/join.html",
        context | {"sso": sso.name()},
        status=200 if invitation else 404,
    )


@login_not_required
@form_page
def reset(request: HttpRequest, secret: str) -> HttpResponse:
    whose = passwords.resettable(secret)
    results: list[Result] = []
    if whose and request.method == "POST":
        try:
            sessions.log_in(request, passwords.take_reset(secret, _new_password(request.POST)))
            return redirect("clusters")
        except Problem as problem:
            results = results_of(problem)
    return render(
        request,
        "team/people/reset.html",
        {"whose": whose, "results": results},
        status=200 if whose else 404,
    )


def _new_password(form: QueryDict) -> str:
    if form.get("password") != form.get("again"):
        raise Problem("account.password", "The two passwords differ.", "Type the same one twice.")
    return form.get("password", "")
