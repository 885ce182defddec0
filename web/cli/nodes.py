"""The commands that add, remove and reboot nodes, and that say how a cluster stands."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

from cluster.results import Problem, Result, Status
from cluster.text import listed
from web.cli import disk, report, terminal
from web.cli.client import Client, Refused
from web.cli.jobs import run_job
from web.cli.report import Report

NEEDS_PASSWORD = ("node.login", "node.sudo")


def add(args: Namespace) -> Report:
    secrets = {"private_key": disk.read_text(args.key)} if args.key else {}
    if args.password_stdin:
        secrets["password"] = terminal.password_from_stdin()
    client = Client()
    try:
        name, is_new = client.call("GET", "clusters", args.cluster)["name"], False
    except Refused as refused:
        if refused.status != 404:
            raise
        name, is_new = client.call("POST", "clusters", body={"name": args.cluster})["name"], True
    try:
        return _enrol(client, name, args, secrets)
    finally:
        with suppress(Problem):  # a refused `add` leaves nothing behind
            if is_new and not client.call("GET", "clusters", name)["nodes"]:
                client.call("DELETE", "clusters", name)


def _enrol(client: Client, cluster: str, args: Namespace, secrets: dict[str, str]) -> Report:
    params: dict[str, Any] = {
        "hosts": "\n".join(args.hosts),
        "user": args.user,
        "accept_host_keys": args.accept_host_keys,
        "fingerprints": args.fingerprint,
        "keep_password": not args.no_keep_password,
    }
    while True:
        found = run_job(client, cluster, "enrol", params, secrets)
        untrusted = found.get("untrusted")
        if untrusted:
            if not terminal.can_ask():
                fix = (
                    "Check the fingerprints, then pass --accept-host-keys, or each with"
                    " --fingerprint."
                )
                advice = Result("cli.confirm", "fail", (), "There is no terminal to ask on.", fix)
                return found | {"results": [*found["results"], advice.to_json()]}
            for key in untrusted:
                terminal.say(f"{key['host']}  {key['fingerprint']}")
            terminal.confirm("Trust these host keys?")
            params["fingerprints"] = [
                *params["fingerprints"],
                *(key["fingerprint"] for key in untrusted),
            ]
        elif (
            report.has_check(found, *NEEDS_PASSWORD)
            and "password" not in secrets
            and terminal.can_ask()
        ):
            secrets["password"] = terminal.ask_password("Password, for the login and for sudo: ")
        else:
            return found


def remove(args: Namespace) -> Report:
    client = Client()
    node = client.call("GET", "clusters", args.cluster, "nodes", args.node)["name"]
    if not args.yes:
        terminal.confirm(f"Remove {node} and its cables from {args.cluster}?")
    return run_job(client, args.cluster, "remove", {"node": node, "clean": args.clean})


def reboot(args: Namespace) -> Report:
    client = Client()
    if not args.yes:
        cluster = client.call("GET", "clusters", args.cluster)
        nodes = args.nodes or [node["name"] for node in cluster["nodes"]]
        if args.force and cluster["deployments"]:
            terminal.say(
                "Models that Patchbay started there are stopped first, and brought back afterwards."
            )
        terminal.confirm(f"Reboot {listed(nodes)}?")
    params = {"nodes": args.nodes, "allow_bad_kernel": args.allow_bad_kernel, "force": args.force}
    return run_job(client, args.cluster, "reboot", params)


def status(args: Namespace) -> Report:
    """Touches no node: the verdict is that of the last validations, and of the watcher's last look at each model."""
    client = Client()
    own = [Result.from_json(result) for result in client.call("GET", "health")["results"]]
    clusters = (
        [client.call("GET", "clusters", args.cluster)]
        if args.cluster
        else client.every("clusters", "clusters")
    )
    if not clusters:
        none = Result(
            "cluster.none",
            "info",
            (),
            "There are no clusters yet.",
            "Create one with `patchbay add`.",
        )
        return report.of_results([*own, none], clusters=[])
    outages = [
        _outage(cluster["name"], outage) for cluster in clusters for outage in cluster["outages"]
    ]
    return report.of_results([*own, *outages, *map(_standing, clusters)], clusters=clusters)


def _outage(cluster: str, outage: dict[str, Any]) -> Result:
    tries = [f"A try failed (job {one['job']}): {one['summary']}" for one in outage["failed_tries"]]
    summary = "\n".join(
        filter(None, [f"{cluster}: {outage['summary']}", *tries, outage["outlook"]])
    )
    nodes, subject = tuple(outage["nodes"]), outage["recipe"]
    return Result(
        "deployment.state", outage["status"], nodes, summary, outage["fix"], subject=subject
    )


def _standing(cluster: dict[str, Any]) -> Result:
    name, last = cluster["name"], cluster["validation"]
    nodes, fix = (
        tuple(node["name"] for node in cluster["nodes"]),
        f"Run `patchbay validate {name}`.",
    )
    if not last:
        return Result("cluster.verdict", "unknown", nodes, f"{name} has not been validated.", fix)
    if last["out_of_date"]:
        return Result(
            "cluster.verdict", "unknown", nodes, f"The last verdict on {name} is out of date.", fix
        )
    summary = f"The last verdict on {name} was {last['verdict']} (job {last['job']})."
    outcome: Status = "unknown" if last["verdict"] == "error" else last["verdict"]
    return Result("cluster.verdict", outcome, nodes, summary, "" if outcome == "pass" else fix)
