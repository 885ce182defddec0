"""The commands that add, remove and reboot nodes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from click import argument, option

from cluster.results import Problem, Result
from cluster.text import listed
from web.core.cli import files, terminal, text
from web.core.cli.client import Client, Refused
from web.core.cli.commands import cluster_argument, command, flag, nodes_option, yes_option
from web.core.cli.report import Output, Report, Row
from web.jobs.cli import override_option, run_job


@command()
@cluster_argument
@argument("hosts", nargs=-1, required=True, help="Each is a name, an address or user@host:port.")
@option("--user", metavar="NAME", help="Log in as this user, unless the host names one.")
@flag("--password-stdin", help="Read a password from stdin. It is stored, encrypted, for sudo.")
@flag("--no-keep-password", help="Do not store the password. Each job will ask for it.")
@option("--key", metavar="FILE", help="Log in with this private key.")
@flag("--accept-host-keys", help="Trust the host keys that the nodes offer.")
@option(
    "--fingerprint",
    "fingerprints",
    metavar="SHA256:...",
    multiple=True,
    help="Trust this host key.",
)
def add(no_keep_password: bool, **options: Any) -> Output:
    """Add nodes to a cluster, and create the cluster if it is new."""
    return show_added(add_nodes(keep_password=not no_keep_password, **options))


def add_nodes(
    cluster: str, hosts: Sequence[str], key: str | None, password_stdin: bool, **params: Any
) -> Report:
    """Add the nodes. If they are refused, a cluster that was created for them is deleted again."""
    secrets = {"private_key": files.read_text(key)} if key else {}
    if password_stdin:
        secrets["password"] = terminal.password_from_stdin()
    client = Client()
    is_new = False
    try:
        name = client.get("clusters", cluster)["name"]
    except Refused as refused:
        if refused.status != 404:
            raise
        name = client.call("POST", "clusters", body={"name": cluster})["name"]
        is_new = True
    try:
        return _enrol(name, params | {"hosts": "\n".join(hosts)}, secrets)
    finally:
        with suppress(Problem):
            if is_new and not client.get("clusters", name)["nodes"]:
                client.call("DELETE", "clusters", name)


def show_added(added: Report) -> Output:
    return text.with_sections(
        added, untrusted=_key_lines, nodes=lambda names: [f"Added {listed(names)}."]
    )


def _enrol(cluster: str, params: Row, secrets: dict[str, str]) -> Report:
    """Run the job, and run it again once the user has trusted a host key or given a password."""
    while True:
        job = run_job(cluster, "enrol", params, secrets)
        untrusted = job.get("untrusted")
        needs_password = "password" not in secrets and any(
            row["check"] in ("node.login", "node.sudo") and row["status"] == "fail"
            for row in job["results"]
        )
        if untrusted and not terminal.can_ask():
            fix = "Check each fingerprint, then pass --accept-host-keys or --fingerprint."
            advice = Result("cli.confirm", "fail", (), "There is no terminal to ask on.", fix)
            job["results"].append(advice.to_json())
            return job
        if untrusted:
            terminal.confirm("Trust these host keys?", _key_lines(untrusted))
            params["fingerprints"] += tuple(key["fingerprint"] for key in untrusted)
        elif needs_password and terminal.can_ask():
            secrets["password"] = terminal.ask_password("Password, for the login and for sudo: ")
        else:
            return job


def _key_lines(keys: list[Row]) -> list[str]:
    return [f"{key['host']}  {key['fingerprint']}" for key in keys]


@command()
@cluster_argument
@argument("node")
@flag("--clean", help="Also take Patchbay's configuration and keys off the node.")
@yes_option
@override_option
def remove(cluster: str, node: str, clean: bool, yes: bool) -> Report:
    """Take a node out of a cluster."""
    node = Client().get("clusters", cluster, "nodes", node)["name"]
    if not yes:
        terminal.confirm(f"Remove {node} and its cables from {cluster}?")
    return run_job(cluster, "remove", {"node": node, "clean": clean})


@command()
@cluster_argument
@nodes_option()
@yes_option
@flag("--allow-bad-kernel", help="Boot an installed kernel that is known to be bad.")
@flag("--force", help="Go ahead while a model runs. Patchbay stops and restarts its own models.")
@override_option
def reboot(cluster: str, yes: bool, **params: Any) -> Report:
    """Reboot nodes, and wait until they are back."""
    if not yes:
        stored = Client().get("clusters", cluster)
        nodes = params["nodes"] or [node["name"] for node in stored["nodes"]]
        if params["force"] and stored["deployments"]:
            terminal.say("Models that Patchbay started there are stopped, then started again.")
        terminal.confirm(f"Reboot {listed(nodes)}?")
    return run_job(cluster, "reboot", params)
