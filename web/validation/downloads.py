"""Renders a validation's report as HTML, JSON or Markdown, and sends it or its bundle."""

import json
import re
from pathlib import Path
from typing import Literal

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.validation import cable_marks
from cluster.validation.reports import markdown
from cluster.validation.reports.report import Report
from tasks.monitoring.status.cluster_status import HEADLINES
from tasks.validation import exports
from web.core import downloads
from web.network import tags
from web.validation.findings import arrange

Format = Literal["html", "json", "markdown"]
FILES = {
    "html": ("html", "text/html"),
    "json": ("json", "application/json"),
    "markdown": ("md", "text/markdown"),
}
STYLES = ("core/base.css", "core/parts.css", "network/picture.css", "validation/report.css")
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def export(
    cluster: Cluster, number: int | None, format: Format, identify: bool
) -> tuple[Report, str]:
    """Return a validation's report, and its file in this format."""
    if identify and format == "markdown":
        summary = "The Markdown is for posting, so it never holds identifying details."
        raise Problem("report.identify", summary, "Choose html or json to keep them.")
    report = exports.report_of(exports.validation(cluster, number), identify)
    writers = {"html": _html, "json": _json, "markdown": markdown.render}
    return report, writers[format](report)


def report_file(
    cluster: Cluster, number: int | None, format: Format, identify: bool
) -> HttpResponse:
    report, document = export(cluster, number, format, identify)
    ending, media = FILES[format]
    name = f"patchbay-run-{report.job}.{ending}"
    response = downloads.whole(name, f"{media}; charset=utf-8", document)
    response["Content-Security-Policy"] = CONTENT_POLICY
    return response


def bundle_file(cluster: Cluster, number: int | None, identify: bool) -> HttpResponse:
    job = exports.validation(cluster, number)
    text = exports.bundle_of(job, identify)
    return downloads.whole(f"patchbay-bundle-{job.pk}.json", "application/json", text)


def _json(report: Report) -> str:
    return json.dumps(report.to_json(), indent=2) + "\n"


def _html(report: Report) -> str:
    folder = Path(__file__).parents[1] / "static" / "patchbay"
    states = cable_marks.validated(report.wiring, report.results, report.bandwidth)
    drawing = tags.picture(Cluster(name=report.cluster), report.wiring, states, link_cables=False)
    picture = render_to_string("network/picture.html", drawing) if report.nodes else ""
    picture = re.sub(r' href="/[^"]*"', "", picture)  # its links lead into the panel
    context = {
        "report": report,
        "headline": HEADLINES[report.verdict],
        "findings": arrange(report.results),
        "policy": CONTENT_POLICY,
        "styles": mark_safe("\n".join((folder / name).read_text() for name in STYLES)),
        "picture": mark_safe(picture),
    }
    html = render_to_string("validation/explain/report.html", context)
    # The file has no script to open an explanation, so each is left as a tooltip.
    return re.sub(r'<button type="button"( class="term".*?)</button>', r"<abbr\1</abbr>", html)
