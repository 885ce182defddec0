"""The commands that validate a cluster, compare validations and accept warnings."""

from collections.abc import Iterator
from typing import Any

from click import argument, option

from cluster.results import Problem, Result
from web.core.cli import report, text
from web.core.cli.client import Client
from web.core.cli.commands import ID, cluster_argument, command, flag, force_option
from web.core.cli.report import Output, Report, Row
from web.jobs.cli import override_option, run_job


@command()
@cluster_argument
@flag("--full", help="Also measure bandwidth.")
@option("--seconds", metavar="N", type=int, help="The length of each bandwidth test.")
@flag("--all-pairs", help="Measure between all nodes that share a link or a switch.")
@flag("--load", help="Also run two flows on one link: in the same direction, then opposed.")
@force_option
@override_option
def validate(cluster: str, **params: Any) -> Output:
    """Check every node and every link."""
    job = run_job(cluster, "validate", params)
    findings = text.with_sections(job, bandwidth=_speed_lines, load=_load_lines).text
    return Output(job, "\n".join([*_change_lines(job), findings]))


@command()
@cluster_argument
def bandwidth(cluster: str) -> Output:
    """Show the last bandwidth measurement."""
    last = Client().get("clusters", cluster, "bandwidth")
    if not last["job"]:
        fix = f"Run: patchbay validate {cluster} --full"
        raise Problem("bandwidth.none", f"The bandwidth of {cluster} has not been measured.", fix)
    summary = f"Job {last['job']}, {text.local_time(last['measured_at'])}."
    if last["out_of_date"]:
        summary += " The cluster has changed since."
    results = [Result.from_json(row) for row in last.pop("problems")]
    results.append(report.note("bandwidth.matrix", summary))
    answer = report.of_results(results, **last)
    return text.with_sections(answer, matrix=_matrix_lines, load=_load_lines)


@command()
@cluster_argument
@argument("before", default="baseline", help="A job's number. The default is the baseline.")
@argument("after", default="", help="A job's number. The default is the last validation.")
def compare(cluster: str, **jobs: str) -> Output:
    """Say what changed between two validations."""
    comparison = Client().get("clusters", cluster, "compare", **jobs)
    lines = _change_lines(comparison) or ["Nothing has changed."]
    return Output(report.of_results(**comparison), "\n".join(lines))


@command()
@cluster_argument
@argument("job", type=ID, help="The validation's job number.")
def baseline(cluster: str, job: int) -> Output:
    """Choose the validation that later ones are compared with."""
    chosen = Client().call("PUT", "clusters", cluster, "baseline", body={"job": job})
    return text.with_sections(
        report.of_results(**chosen), baseline=lambda row: [f"The baseline is job {row['job']}."]
    )


@command()
@cluster_argument
@argument("finding", help="The warning's check or key.")
@option("--reason", required=True, help="Why it can stay.")
def accept(cluster: str, **body: str) -> Report:
    """Accept a warning, so that it no longer counts."""
    return _acceptances(Client().call("POST", "clusters", cluster, "acceptances", body=body))


@command()
@cluster_argument
def accepted(cluster: str) -> Report:
    """List the accepted warnings."""
    return _acceptances(*Client().get_all("clusters", cluster, "acceptances"))


@command()
@cluster_argument
@argument("number", type=int, help="As `patchbay accepted` lists it.")
def revoke(cluster: str, number: int) -> Report:
    """Let an accepted warning count again."""
    return _acceptances(Client().call("POST", "clusters", cluster, "acceptances", number, "revoke"))


def _acceptances(*rows: Row) -> Report:
    notes = [
        f"{row['id']} ({row['state']}) {row['key']}: {row['summary']}\nAccepted by"
        f" {row['accepted_by']} on {text.local_time(row['accepted_at'])}: {row['reason']}"
        for row in rows
    ]
    notes = notes or ["No warning has been accepted."]
    return report.of_notes("acceptance", notes, acceptances=rows)


def _change_lines(answer: Report) -> list[str]:
    reference = answer.get("baseline")
    since = ""
    if reference:
        job = f"job {reference['job']}, " if reference["job"] else ""
        since = f" since the baseline ({job}{text.local_time(reference['at'])})"
    if answer.get("changes"):
        return [f"Changed{since}:", *(f"  {change}" for change in answer["changes"])]
    return [f"Nothing has changed{since}."] if reference else []


def _speed(flow: Row) -> str:
    return f"{flow['from']} to {flow['to']}: {flow['gbps']:.1f} Gb/s"


def _speed_lines(flows: list[Row]) -> list[str]:
    return [_speed(flow) for flow in flows if flow["gbps"] is not None]


def _matrix_lines(matrix: Row) -> Iterator[str]:
    rows = [["From/to", *matrix["nodes"]]]
    width = max(map(len, rows[0]))
    for node, speeds in zip(matrix["nodes"], matrix["gbps"], strict=True):
        rows.append([node, *("-" if gbps is None else f"{gbps:.1f}" for gbps in speeds)])
    yield "Gb/s, both halves together:"
    for row in rows:
        yield "  ".join(cell.rjust(width) for cell in row)


def _load_lines(loads: list[Row]) -> Iterator[str]:
    for load in loads:
        yield f"{load['title']}: {load['word'].lower()}"
        for flow in load["flows"]:
            if flow["gbps"] is not None:
                risen = [f"{name} +{count:,}" for name, count in flow["counters"].items() if count]
                yield "  " + ", ".join([_speed(flow), *risen])
