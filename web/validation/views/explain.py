"""The Explain page, which says what pasted output or a log means."""

import json
from collections.abc import Iterable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cluster import access
from cluster.results import Problem
from cluster.text import listed
from cluster.validation.explain import MAX_BYTES, explain
from cluster.validation.explain.kind import Kind
from cluster.validation.explain.kinds import KINDS
from web.core.middleware import is_htmx
from web.core.views import action, page
from web.validation.findings import arrange


def _titles(kinds: Iterable[Kind]) -> str:
    """List what these kinds of text are called. A command with options is marked as code."""
    titles = dict.fromkeys(kind.title for kind in kinds)
    return listed([f"`{title}`" if " -" in title else title for title in titles])


TITLES = _titles(KINDS)


@page
def index(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "viewer")
    return render(request, "validation/explain/index.html", {"titles": TITLES})


@action
def explain_text(request: HttpRequest) -> HttpResponse:
    access.require(request.user, "viewer")
    text = request.POST.get("text", "")
    upload = request.FILES.get("file")
    if upload and text.strip():
        raise Problem("explain.text", "There is both a file and pasted text.", "Clear one of them.")
    explanation = explain(upload.read(MAX_BYTES + 1) if upload else text)
    context = {
        "titles": TITLES,
        "text": text,
        "explanation": explanation,
        "findings": arrange(explanation.results),
        "read_as": _titles(part.kind for part in explanation.parts),
        "values": json.dumps(
            [part.to_json() for part in explanation.parts], indent=2, ensure_ascii=False
        ),
    }
    template = "answer.html" if is_htmx(request) else "index.html"
    return render(request, f"validation/explain/{template}", context)
