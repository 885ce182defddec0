"""Builds the links that are given to other people, and shows a new link or token once."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django_htmx.http import trigger_client_event


def absolute(request: HttpRequest, route: str, *args: str) -> str:
    path = reverse(route, args=args)
    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL.rstrip('/')}{path}"
    return request.build_absolute_uri(path)


def shown_once(request: HttpRequest, text: str, terms: str) -> HttpResponse:
    """Answer with a new link or token. Only its hash is stored, so it cannot be shown again."""
    context = {"link": text, "terms": terms, "is_local": is_local(text)}
    return trigger_client_event(render(request, "team/people/link.html", context), "stored")


def is_local(link: str) -> bool:
    """Return whether the link leads to whichever computer opens it, so is no use to others."""
    return link.startswith("http") and urlsplit(link).hostname in ("localhost", "127.0.0.1", "::1")
