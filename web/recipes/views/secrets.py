"""The Secrets page. It never shows a secret's value."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters

from cluster import access
from tasks.recipes import secrets
from web.core.forms import fields
from web.core.views import action, go, page


@page
def index(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "admin")
    users = secrets.users_of()
    rows = [(secret, users.get(secret.name, [])) for secret in secrets.stored()]
    return render(request, "recipes/secrets.html", {"rows": rows})


@sensitive_post_parameters()
@action
def save(request: HttpRequest) -> HttpResponse:
    secret = secrets.set_secret(request.user, *fields(request, "name", "value"))
    return go(request, "recipe-secrets", say=f"{secret} is stored.")


@action
def delete(request: HttpRequest) -> HttpResponse:
    secrets.delete_secret(request.user, request.POST.get("name", ""))
    return go(request, "recipe-secrets", say="The secret is deleted.")
