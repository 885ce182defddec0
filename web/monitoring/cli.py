"""The `status` command."""

from collections.abc import Iterator

from click import argument

from cluster.results import Result, Status
from cluster.text import counted
from web.core.cli import report, text
from web.core.cli.client import Client
from web.core.cli.commands import command
from web.core.cli.report import Output, Row
from web.network.cli.addresses import cable_line


@command()
@argument("cluster", required=False)
def status(cluster: str | None) -> Output:
    """Show clusters, what runs on them, and their last verdicts.

    It contacts no node: the verdict comes from the last validations, and from the watcher's last
    check of each model.
    """
    client = Client()
    results = [Result.from_json(row) for row in client.get("health")["results"]]
    clusters = [client.get("clusters", cluster)] if cluster else client.get_all("clusters")
    if not clusters:
        fix = "Create one with `patchbay add`."
        results.append(report.note("cluster.none", "There are no clusters yet.", fix))
    results += [_outage(row["name"], outage) for row in clusters for outage in row["outages"]]
    results += map(_last_verdict, clusters)
    return text.with_sections(report.of_results(results, clusters=clusters), clusters=_lines)


def _outage(cluster: str, outage: Row) -> Result:
    lines = [f"{cluster}: {outage['summary']}"]
    for attempt in outage["failed_tries"]:
        lines.append(f"A try failed (job {attempt['job']}): {attempt['summary']}")
    if outage["outlook"]:
        lines.append(outage["outlook"])
    return Result(
        "deployment.state",
        outage["status"],
        tuple(outage["nodes"]),
        "\n".join(lines),
        outage["fix"],
        subject=outage["recipe"],
    )


def _last_verdict(cluster: Row) -> Result:
    name = cluster["name"]
    last = cluster["validation"]
    outcome: Status = "unknown"
    if not last:
        summary = f"{name} has not been validated."
    elif last["out_of_date"]:
        summary = f"The last verdict on {name} is out of date."
    else:
        summary = f"The last verdict on {name} was {last['verdict']} (job {last['job']})."
        if last["verdict"] != "error":
            outcome = last["verdict"]
    nodes = tuple(node["name"] for node in cluster["nodes"])
    fix = "" if outcome == "pass" else f"Run `patchbay validate {name}`."
    return Result("cluster.verdict", outcome, nodes, summary, fix)


def _lines(clusters: list[Row]) -> Iterator[str]:
    for cluster in clusters:
        label = " (simulated)" if cluster["simulated"] else ""
        nodes = counted(len(cluster["nodes"]), "node")
        cables = counted(len(cluster["cables"]), "cable")
        last = cluster["validation"]
        validated = f"; validated {text.local_time(last['at'])}: {last['verdict']}" if last else ""
        yield f"{cluster['name']}{label}: {nodes}, {cables}{validated}"
        yield from map("  {name}  {user}@{address}:{port}".format_map, cluster["nodes"])
        yield from (cable_line(cable["ends"]) for cable in cluster["cables"])
        yield from map("  {recipe} is {state}  {endpoint}".format_map, cluster["deployments"])
        yield from map("  Job {id} is {state}: {title}".format_map, cluster["active_jobs"])
