"""Reads the fields that many forms share. What their values mean is checked in `tasks`."""

from django.http import HttpRequest


def fields(request: HttpRequest, *names: str) -> list[str]:
    """Return these posted fields. One that was not sent is empty."""
    return [request.POST.get(name, "") for name in names]


def whole_number(text: str, max_digits: int = 9) -> int | None:
    """Return the number that the text holds, or None if it holds anything else."""
    return int(text) if text.isdecimal() and len(text) <= max_digits else None


def based_on(request: HttpRequest) -> str | None:
    """Return the version that a form was opened with, or one that its sender chose to replace."""
    return request.POST.get("replaces") or request.POST.get("based_on") or None


def override(request: HttpRequest) -> str:
    """Return an admin's reason for going ahead on nodes that others hold."""
    return request.POST.get("override", "")
