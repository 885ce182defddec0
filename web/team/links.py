"""Builds the links that are given to other people, and shows a new link or token once."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import trigger_client_event

from cluster.models.team import Invitation
from web.core.panel_state import is_local


def absolute(request: HttpRequest, route: str, *args: str) -> str:
    path = reverse(route, args=args)
    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL.rstrip('/')}{path}"
    return request.build_absolute_uri(path)


def first_page(invitation: Invitation | None) -> str:
    """Return where an invitation leads. Somebody who came only to use the models needs a key."""
    return reverse("connect" if invitation and invitation.role == "user" else "clusters")


def shown_once(request: HttpRequest, text: str, terms: str, variable: str = "") -> HttpResponse:
    """Answer with a new link or token. Only its hash is stored, so it cannot be shown again.

    With `variable`, also show the command that puts it into that variable.
    """
    command = variable and f"export {variable}={text}"
    context = {"link": text, "terms": terms, "is_local": is_local(text), "command": command}
    return trigger_client_event(render(request, "team/people/link.html", context), "stored")
