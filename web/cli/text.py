"""A report as text for people."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from textwrap import indent
from typing import Any

from cluster.serving.bench.figures import Figure
from cluster.text import counted, listed
from web.cli.report import Report

Rows = list[dict[str, Any]]

PROBLEMS = ("fail", "warn", "unknown")
LABELS = {"why": "Why", "fix": "Fix", "accepted": "Accepted"}
COUNTED = {
    "fail": "failed",
    "warn": "warned",
    "unknown": "unknown",
    "pass": "passed",
    "skip": "skipped",
}


def render(report: Report, shown: Iterable[str] = (), dry_run: bool = False) -> str:
    """`shown` names the keys that the user has seen already."""
    sections = SECTIONS | {"changed": lambda nodes: _changed(nodes, dry_run)}
    if dry_run:
        sections["ranks"] = _ranks
    elif report["verdict"] in ("fail", "error"):  # a launch that failed serves nothing there
        del sections["endpoint"]
    details = [
        line
        for key, show in sections.items()
        if key in report and key not in shown
        for line in show(report[key])
    ]
    notes = [_finding(result) for result in report["results"] if result["status"] == "info"]
    counts = Counter(result["status"] for result in report["results"])
    tally = ", ".join(
        f"{counts[status]} {word}" for status, word in COUNTED.items() if counts[status]
    )
    verdict = f"Verdict: {report['verdict']}" + (
        f" ({tally})" if tally and report["verdict"] != "error" else ""
    )
    ending = [] if "differences" in report else [verdict]  # a comparison judges nothing
    return "\n".join([*_changes(report), *problems(report), *notes, *details, *ending])


def _changes(report: Report) -> list[str]:
    baseline, since = report.get("baseline"), ""
    if baseline:
        run = f"run {baseline['job']}, " if baseline["job"] else ""
        since = f" since the baseline ({run}{moment(baseline['at'])})"
    if "changes" not in report:
        return [f"The baseline is run {baseline['job']}."] if baseline else []
    if report["changes"]:
        return [f"Changed{since}:", *(f"  {change}" for change in report["changes"])]
    return [f"Nothing has changed{since}."] if baseline or "differences" in report else []


def problems(report: Report) -> Iterator[str]:
    """Each cause, with what follows from it underneath."""
    found = [result for result in report["results"] if result["status"] in PROBLEMS]
    causes = {result["key"] for result in found if not result["caused_by"]}
    folded = [result for result in found if result["caused_by"] in causes]
    for result in found:
        if result["caused_by"] not in causes:
            yield _finding(result)
            yield from (
                f"        So: {each['summary']}"
                for each in folded
                if each["caused_by"] == result["key"]
            )
            folded = [each for each in folded if each["caused_by"] != result["key"]]


def diffs(nodes: Rows) -> Iterator[str]:
    for node in nodes:
        for file in node["files"]:
            yield f"{node['node']} ({node['renderer']}): {file['action']} {file['path']}"
            yield indent(file["diff"].rstrip("\n"), "    ")
        yield from (f"{node['node']}: {sentence}" for sentence in node["live"])


def moment(stamp: str) -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")


def _finding(result: dict[str, Any]) -> str:
    lines = [f"{result['status'].upper():<8}{result['summary']}"]
    lines += [f"{label}: {result[key]}" for key, label in LABELS.items() if result.get(key)]
    return "\n".join(lines).replace("\n", "\n        ")


def _changed(nodes: list[str], dry_run: bool) -> list[str]:
    return [f"Network {'to change' if dry_run else 'changed'} on: {listed(nodes) or 'no node'}"]


def _cable(ends: list[str]) -> str:
    return "  " + " to ".join(" Port ".join(end.rsplit(":", 1)) for end in ends)


def _bandwidth(rows: Rows) -> list[str]:
    return [
        f"{row['from']} to {row['to']}: {row['gbps']:.1f} Gb/s"
        for row in rows
        if row["gbps"] is not None
    ]


def _matrix(matrix: dict[str, Any]) -> Iterator[str]:
    width = max(map(len, ["From/to", *matrix["nodes"]]))
    rows = zip(matrix["nodes"], matrix["gbps"], strict=True)
    cells = (
        [node, *("-" if gbps is None else f"{gbps:.1f}" for gbps in row)] for node, row in rows
    )
    yield "Gb/s, both halves together:"
    yield from (
        "  ".join(cell.rjust(width) for cell in row)
        for row in (["From/to", *matrix["nodes"]], *cells)
    )


def _load(loads: Rows) -> Iterator[str]:
    for load in loads:
        yield f"{load['title']}: {load['word'].lower()}"
        for flow in (flow for flow in load["flows"] if flow["gbps"] is not None):
            risen = "".join(
                f", {name} +{count:,}" for name, count in flow["counters"].items() if count
            )
            yield f"  {_bandwidth([flow])[0]}{risen}"


def _ranks(ranks: Rows) -> Iterator[str]:
    for rank in ranks:
        yield f"Rank {rank['rank']} on {rank['node']}"
        yield from (f"    {name}={value}" for name, value in rank["env"].items())
        yield f"    {shlex.join(rank['argv'])}"


def _recipes(recipes: Rows) -> Iterator[str]:
    for recipe in recipes:
        if recipe["ok"]:
            yield f"{recipe['file']}: {recipe['model']} with {recipe['engine']}"
            shown = [*recipe.get("obstacles", ()), *recipe.get("warnings", ())]  # among the results
            notes = [f"Note: {note}" for note in recipe["notes"] if note not in shown]
            yield indent("\n".join([recipe["command"].rstrip(), *notes]), "    ")


def _clusters(clusters: Rows) -> Iterator[str]:
    for cluster in clusters:
        label, last = " (simulated)" if cluster["simulated"] else "", cluster["validation"]
        validated = f"; validated {moment(last['at'])}: {last['verdict']}" if last else ""
        size = (
            f"{counted(len(cluster['nodes']), 'node')}, {counted(len(cluster['cables']), 'cable')}"
        )
        yield f"{cluster['name']}{label}: {size}{validated}"
        yield from (
            f"  {node['name']}  {node['user']}@{node['address']}:{node['port']}"
            for node in cluster["nodes"]
        )
        yield from (_cable(cable["ends"]) for cable in cluster["cables"])
        yield from (
            f"  {each['recipe']} is {each['state']}  {each['endpoint']}"
            for each in cluster["deployments"]
        )
        yield from (
            f"  Job {job['id']} is {job['state']}: {job['title']}" for job in cluster["active_jobs"]
        )


SECTIONS: dict[str, Callable[[Any], Iterable[str]]] = {
    "untrusted": lambda keys: [f"{key['host']}  {key['fingerprint']}" for key in keys],
    "nodes": lambda names: [f"Added {listed(names)}."] if names else [],
    "topology": lambda layout: [f"Topology: {layout}"],
    "cables": lambda cables: map(_cable, cables),
    "diffs": diffs,
    "ssh_changed": lambda names: [f"Node-to-node SSH keys: {listed(names)}"] if names else [],
    "bandwidth": _bandwidth,
    "matrix": _matrix,
    "load": _load,
    "figures": lambda figures: [
        f"{figure['name']:<28}{Figure.from_json(figure)}" for figure in figures
    ],
    "benchmark": lambda number: [f"Stored as benchmark {number}."],
    "recipes": _recipes,
    "stored": lambda names: [f"Stored {listed(names)}."] if names else [],
    "endpoint": lambda url: [f"Endpoint: {url}"] if url else [],
    "api_key": lambda key: [f"API key: {key}"] if key else [],
    "chat": lambda url: [f"Chat with it: {url}"],
    "clusters": _clusters,
    "link": lambda link: [link],
}
