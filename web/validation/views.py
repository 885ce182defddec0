"""The History, Bandwidth and Explain pages, accepting a warning, and downloading a report."""

import json
from collections.abc import Iterable
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from cluster import access
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster
from cluster.nodes.facts.network.congestion import COUNTERS
from cluster.results import Problem
from cluster.text import listed
from cluster.validation.explain import MAX_BYTES, explain
from cluster.validation.explain.kind import Kind
from cluster.validation.explain.kinds import KINDS
from cluster.validation.history.compare import compare, sentences
from cluster.validation.reports import matrix
from tasks.monitoring.status.cluster_status import ClusterStatus
from tasks.network.setup.network_status import predates_change
from tasks.validation import acceptances
from tasks.validation.history import baselines, queries
from tasks.validation.kinds.validate import Validate
from web.core.forms import fields, whole_number
from web.core.middleware import is_htmx
from web.core.views import (
    Context,
    action,
    cluster_action,
    cluster_named,
    cluster_page,
    go,
    page,
    paged,
    stay,
)
from web.validation import downloads
from web.validation.findings import arrange


@cluster_page("validation/history/index.html")
def history(request: HttpRequest, status: ClusterStatus) -> Context:
    runs = paged(request, queries.listed_runs(status.cluster))
    return {"runs": runs, "chosen": status.history.suggested_pair}


@cluster_page("validation/history/compare.html")
def comparison(request: HttpRequest, status: ClusterStatus) -> Context:
    defaults = status.history.suggested_pair
    chosen = {side: request.GET.get(side, defaults.get(side, "")) for side in ("before", "after")}
    if not all(chosen.values()):
        return {"too_few": True}
    try:
        before, after = (baselines.snapshot_of(status.cluster, job) for job in chosen.values())
    except Problem as problem:
        return {"chosen": chosen, "results": [problem.result]}
    return {"chosen": chosen, "changes": sentences(before, after), "rows": compare(before, after)}


@cluster_action
def choose_baseline(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    baselines.choose_baseline(request.user, get_object_or_404(cluster.jobs, pk=pk))
    return go(request, "history", cluster, say=f"The validation of job {pk} is the baseline.")


def _counted(rows: list[matrix.Row]) -> list[matrix.Row]:
    return [row | {"cells": matrix.counter_cells(row)} for row in rows]


def _figures(job: Job) -> Context:
    output = Validate.output_of(job)
    flows, loads, ports = output.bandwidth, output.load, output.ports
    return {
        "map": matrix.heat_map(flows, ports),
        "flows": _counted(flows),
        "loads": [load | {"flows": _counted(load["flows"])} for load in loads],
        "ports": _counted(ports),
        "problems": matrix.problems(job.as_results()),
    }


@cluster_page("validation/bandwidth/index.html")
def bandwidth(request: HttpRequest, status: ClusterStatus) -> Context:
    """Show the last measurement or, with `?job=`, an earlier one."""
    number = whole_number(request.GET.get("job", ""))
    shown = status.measurement
    if number is not None:
        shown = get_object_or_404(status.cluster.jobs, kind=Validate.kind, pk=number)
    return {
        "shown": shown,
        "outdated": shown and predates_change(shown, status.cluster),
        "shades": matrix.SHADES,
        "job": status.validating or status.failed_measurement,
        "counters": COUNTERS,
        "switched": bool(status.wiring.switch_cables),
        "agreement": [result for result in status.results if result.check == "lossless.agree"],
        **(_figures(shown) if shown else {}),
    }


@cluster_action
def accept(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    acceptances.accept(request.user, cluster, *fields(request, "finding", "reason", "summary"))
    return stay(request, "cluster", cluster)


@cluster_action
def revoke(request: HttpRequest, cluster: Cluster, pk: int) -> HttpResponse:
    acceptances.revoke(request.user, get_object_or_404(cluster.acceptances, pk=pk))
    return stay(request, "repairs", cluster)


@page
def report(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    cluster = cluster_named(request, name)
    format = request.GET.get("format", "html")
    if format not in downloads.FILES:
        fix = f"Choose from {listed(downloads.FILES)}."
        raise Problem("report.format", "There is no such format.", fix)
    identify = request.GET.get("identify") == "true"
    return downloads.report_file(cluster, pk, cast(downloads.Format, format), identify)


@page
def bundle(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    identify = request.GET.get("identify") == "true"
    return downloads.bundle_file(cluster_named(request, name), pk, identify)


def _titles(kinds: Iterable[Kind]) -> str:
    """List what these kinds of text are called. A command with options is marked as code."""
    titles = dict.fromkeys(kind.title for kind in kinds)
    return listed([f"`{title}`" if " -" in title else title for title in titles])


TITLES = _titles(KINDS)


@page
def explain_page(request: HttpRequest) -> HttpResponse:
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
