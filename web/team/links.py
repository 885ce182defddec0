"""Addresses that are given to other people."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


def absolute(request: HttpRequest, route: str, *args: str) -> str:
    path, public = reverse(route, args=args), getattr(settings, "PUBLIC_URL", "")
    return public.rstrip("/") + path if public else request.build_absolute_uri(path)


def is_local(link: str) -> bool:
    """Whether it leads to whichever machine opens it, and so nowhere on a teammate's."""
    return link.startswith("http") and urlsplit(link).hostname in ("localhost", "127.0.0.1", "::1")
