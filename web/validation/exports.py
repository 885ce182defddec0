"""A stored validation as a report, in each format."""

import json
import re
from pathlib import Path
from typing import Literal, NamedTuple

from django.contrib.auth.models import User
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from cluster.models.jobs import Job, last_validation
from cluster.models.nodes import Cluster, Node
from cluster.models.validation import ValidationSnapshot
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts, NodeFacts
from cluster.nodes.facts.raw import Raw
from cluster.results import Problem
from cluster.validation.history.change_messages import is_unread
from cluster.validation.reports import markdown, privacy
from cluster.validation.reports.report import Report, describe
from web.core import downloads, tags
from web.monitoring.cluster_status import HEADLINES
from web.network.picture import marks
from web.validation.findings import arrange

Format = Literal["html", "json", "markdown"]

FILES = {
    "html": ("html", "text/html"),
    "json": ("json", "application/json"),
    "markdown": ("md", "text/markdown"),
}
STYLES = ("base.css", "parts.css", "picture.css", "report.css")
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
ENDED = (Job.State.PASSED, Job.State.FAILED, Job.State.ERRORED)


class Export(NamedTuple):
    report: Report
    format: Format
    document: str

    def as_download(self) -> HttpResponse:
        ending, media = FILES[self.format]
        response = downloads.whole(
            f"patchbay-run-{self.report.job}.{ending}", f"{media}; charset=utf-8", self.document
        )
        response["Content-Security-Policy"] = CONTENT_POLICY
        return response


def export(cluster: Cluster, number: int | None, format: Format, identify: bool) -> Export:
    """Of the last validation, unless a job's number is given."""
    if identify and format == "markdown":
        summary = "The Markdown is for posting, so it never holds identifying details."
        raise Problem("report.identify", summary, "Choose html or json to keep them.")
    job = validation(cluster, number)
    facts = {
        row.node: NodeFacts(row.node, Raw.from_json(row.raw)) for row in job.observations.all()
    }
    report = _report(job, facts).rewritten(privacy.without_secrets)
    if not identify:
        report = privacy.anonymise_report(report, facts, known_words(cluster))
    writers = {"html": _html, "json": _json, "markdown": markdown.render}
    return Export(report, format, writers[format](report))


def validation(cluster: Cluster, number: int | None) -> Job:
    job = last_validation(cluster) if number is None else cluster.jobs.filter(pk=number).first()
    if job is None:
        summary = (
            f"{cluster} has not been validated yet."
            if number is None
            else f"{cluster} has no job {number}."
        )
        raise Problem("report.job", summary, "Run `patchbay validate`, and report on that.")
    if job.kind != "validate" or job.state not in ENDED:
        summary = f"Job {job.pk} is not a validation that has run to its end."
        raise Problem("report.job", summary, "Name none, to get the last validation.")
    return job


def _report(job: Job, facts: Facts) -> Report:
    wiring = _wiring_of(job, facts)
    return Report(
        cluster=job.cluster.name,
        simulated=job.cluster.simulated,
        job=job.pk,
        full=bool(job.params.get("full")),
        at=job.ended_at or job.created_at,
        verdict=job.verdict,
        wiring=wiring,
        nodes={name: describe(facts[name]) if name in facts else {} for name in wiring.nodes},
        bandwidth=job.output.get("bandwidth", []),
        changes=job.output.get("changes") or ([] if job.output.get("baseline") else None),
        results=job.as_results(),
    )


def _wiring_of(job: Job, facts: Facts) -> Wiring:
    """Return the cables that the run found, and the known ones that it missed or could not look at."""
    known, results = job.cluster.known_wiring(), job.as_results()
    record = ValidationSnapshot.objects.filter(job=job).first()
    found = record.as_snapshot().wiring if record else known
    names = tuple(dict.fromkeys([*found.nodes, *facts]))
    cables = [cable for cable in known.cables if all(end.node in names for end in cable.ends)]
    unread = [cable for cable in cables if any(is_unread(end.node, results) for end in cable.ends)]
    # With its neighbour silent, a port seems to lead nowhere.
    unsure = {end for cable in unread for end in cable.ends}
    sure = Wiring(names, tuple(c for c in found.cables if c.b or c.a not in unsure))
    faulty = {end for result in results if result.is_problem for end in result.ends}
    missed = [cable for cable in cables if cable in unread or cable.a.key in faulty]
    return Wiring(
        names, (*sure.cables, *(c for c in missed if not any(map(sure.cable_at, c.ends))))
    )


def known_words(cluster: Cluster) -> dict[str, list[str]]:
    nodes = list(Node.objects.all())
    return {
        "host": [word for node in nodes for word in (node.name, node.address)],
        "user": [*(node.user for node in nodes), *User.objects.values_list("username", flat=True)],
        "reason": list(cluster.acceptances.values_list("reason", flat=True)),
        "cluster": list(Cluster.objects.exclude(pk=cluster.pk).values_list("name", flat=True)),
    }


def _json(report: Report) -> str:
    return json.dumps(report.to_json(), indent=2) + "\n"


def _html(report: Report) -> str:
    folder = Path(__file__).parents[1] / "static" / "patchbay"
    states = marks.validated(report.wiring, report.results, report.bandwidth)
    drawing = tags.picture(Cluster(name=report.cluster), report.wiring, states, link_cables=False)
    picture = render_to_string("network/picture.html", drawing) if report.nodes else ""
    context = {
        "report": report,
        "headline": HEADLINES[report.verdict],
        "findings": arrange(report.results),
        "policy": CONTENT_POLICY,
        "styles": mark_safe("\n".join((folder / name).read_text() for name in STYLES)),
        "picture": mark_safe(
            re.sub(r' href="/[^"]*"', "", picture)
        ),  # its links lead into the panel
    }
    return render_to_string("validation/explain/report.html", context)
