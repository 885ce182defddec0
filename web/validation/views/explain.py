"""The paste box, and a run's report and bundle."""

import json
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path

from cluster import access
from cluster.results import Problem
from cluster.text import listed
from cluster.validation.explain import MAX_BYTES, explain
from cluster.validation.explain.kinds import KINDS
from web.core.views import action, cluster_named, page, person, refuse
from web.validation import bundles, exports
from web.validation.findings import arrange

TITLES = list(dict.fromkeys(kind.title for kind in KINDS))


@page
def index(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "viewer")
    return render(request, "validation/explain/index.html", {"titles": TITLES})


@action
def explain_text(request: HttpRequest) -> HttpResponse:
    access.require(person(request), "viewer")
    text, upload = request.POST.get("text", ""), request.FILES.get("file")
    if upload and text.strip():
        raise Problem("explain.text", "There is both a file and pasted text.", "Clear one of them.")
    explanation = explain(upload.read(MAX_BYTES + 1) if upload else text)
    context = {
        "titles": TITLES,
        "text": text,
        "explanation": explanation,
        "findings": arrange(explanation.results),
        "read_as": list(dict.fromkeys(part.kind.title for part in explanation.parts)),
        "values": json.dumps(
            [part.to_json() for part in explanation.parts], indent=2, ensure_ascii=False
        ),
    }
    return render(
        request,
        "validation/explain/answer.html"
        if "HX-Request" in request.headers
        else "validation/explain/index.html",
        context,
    )


@page
def report(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster, format = cluster_named(request, name), request.GET.get("format", "html")
    try:
        if format not in exports.FILES:
            raise Problem(
                "report.format", "There is no such format.", f"Choose from {listed(exports.FILES)}."
            )
        identify = request.GET.get("identify") == "true"
        return exports.export(cluster, pk, cast(exports.Format, format), identify).as_download()
    except Problem as problem:
        return refuse(request, problem, 400)


@page
def bundle(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    try:
        return bundles.download(cluster, pk, request.GET.get("identify") == "true")
    except Problem as problem:
        return refuse(request, problem, 400)


of_cluster: list[URLPattern] = [
    path("jobs/<int:pk>/report", report, name="report"),
    path("jobs/<int:pk>/bundle", bundle, name="bundle"),
]
of_panel: list[URLPattern] = [
    path("explain", index, name="explain"),
    path("explain-text", explain_text, name="explain-text"),
]
