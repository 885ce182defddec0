"""The commands that explain pasted output, and that export a validation or judge it again."""

import gzip
import json
import os

from click import Choice, argument, option

from cluster.results import Result
from cluster.text import listed
from web.core.cli import files, report, text
from web.core.cli.client import Client
from web.core.cli.commands import ID, cluster_argument, command, flag, wants_json
from web.core.cli.report import Output, Report

file_argument = argument("file", help="A file, or - for stdin.")
job_option = option("--job", metavar="N", type=ID, help="Use this validation, not the last one.")


@command()
@file_argument
def explain(file: str) -> Report | Output:
    """Say what a tool's output or a log means. Needs no panel."""
    from cluster.validation import explain as explaining

    explanation = explaining.explain(files.read_bytes_or_stdin(file, explaining.MAX_BYTES + 1))
    answer = explanation.to_json()
    if not explanation.parts:
        return answer
    titles = listed(dict.fromkeys(part.kind.title for part in explanation.parts))
    # Here what passed is the answer, so it is spelt out and not just counted.
    lines = [*text.problems(answer), *text.passes(answer), *text.notes(answer)]
    return Output(answer, "\n".join([f"Read as {titles}.", *lines, text.verdict(answer)]))


@command("report")
@cluster_argument
@job_option
@option(
    "--format",
    type=Choice(["html", "json", "markdown"]),
    help="The default is markdown, or json with --json.",
)
@flag("--identify", help="Keep names, addresses and serial numbers (not in Markdown).")
def print_report(cluster: str, job: int | None, format: str | None, identify: bool) -> Report:
    """Print a validation as a report to share."""
    format = format or ("json" if wants_json() else "markdown")
    answer = _get(cluster, "report", job, format=format, identify=identify, wrapped=True)
    document = answer.pop("document").rstrip("\n")
    return answer if wants_json() and format == "json" else answer | {"document": document}


@command()
@cluster_argument
@argument(
    "file", required=False, help="The default is patchbay-bundle-JOB.json. It may end in .gz."
)
@job_option
@flag("--identify", help="Keep names, addresses and serial numbers.")
def bundle(cluster: str, file: str | None, job: int | None, identify: bool) -> Output:
    """Save a validation's raw, redacted facts for a bug report."""
    from cluster.validation.reports.bundle import files as bundles
    from cluster.validation.reports.bundle import replay as replaying

    saved = bundles.read(json.dumps(_get(cluster, "bundle", job, identify=identify)).encode())
    job = (saved.about or {}).get("job")
    path = os.path.expanduser(file or f"patchbay-bundle-{int(job or 0)}.json")
    content = bundles.write(saved).encode()
    if path.lower().endswith(".gz"):
        content = gzip.compress(content, mtime=0)
    files.write_new(path, content, 0o600)
    caution = "Read it before you post it."
    if identify:
        caution = "It holds names, addresses and serial numbers."
    results = [report.note("bundle.saved", f"Job {job} is saved in {path}. {caution}")]
    differences = replaying.replay(saved).differences
    if differences:
        summary = "Judged again, the bundle gives other results than the validation did."
        fix = (
            "Send it all the same. `patchbay replay` lists the differences, which a replaced name"
            " or an upgrade can cause."
        )
        results.append(Result("bundle.differs", "warn", (), summary, fix))
    answer = report.of_results(results, file=path, job=job, differences=differences)
    return Output(answer, "\n".join([*text.problems(answer), *text.notes(answer)]))


@command()
@file_argument
def replay(file: str) -> Output:
    """Judge a bundle again. Needs no panel."""
    from cluster.validation.reports.bundle import files as bundles
    from cluster.validation.reports.bundle import replay as replaying

    saved = bundles.read(files.read_bytes_or_stdin(file, bundles.MAX_BYTES + 1))
    results, differences = replaying.replay(saved)
    answer = report.of_results(results, differences=differences, about=saved.about)
    ending = differences or ["The validation found the same."]
    return Output(answer, "\n".join([*text.problems(answer), *text.notes(answer), *ending]))


def _get(cluster: str, export: str, job: int | None, **query: object) -> Report:
    if job:
        query["job"] = job
    return Client().get("clusters", cluster, export, **query)
