"""The commands for the key that stored secrets are encrypted under, and for the panel's SSH key."""

from argparse import Namespace
from typing import Any

from cluster.results import Result
from cluster.text import listed
from web.cli import report
from web.cli.parser import add_command
from web.cli.report import Report


def declare(commands: Any) -> None:
    key = commands.add_parser(
        "key", help="check or rotate the key that encrypts stored secrets, or the SSH key"
    )
    actions = key.add_subparsers(metavar="ACTION", required=True)
    add_command(actions, "check", "security.check", "check that every stored secret opens")
    add_command(actions, "rotate", "security.rotate", "encrypt every stored secret under a new key")
    add_command(
        actions, "rotate-ssh", "security.rotate_ssh", "replace the panel's SSH key on every node"
    )


def check(args: Namespace) -> Report:
    from web.cli.client import Client

    return _report(Client().call("GET", "vault"), "the current key")


def rotate(args: Namespace) -> Report:
    from web.cli.client import Client

    return _report(Client().call("POST", "vault", "rotate"), "a new key. Make a new backup")


def rotate_ssh(args: Namespace) -> Report:
    from web.cli.client import Client
    from web.cli.jobs import show_to_end

    client = Client()
    started = client.call("POST", "ssh-key", "rotate")
    results: list[Result] = []
    attended = set()
    for number in started["jobs"]:
        job = show_to_end(client, number)
        attended.add(job["cluster"])
        results += map(Result.from_json, job["results"])
    state = client.call("GET", "ssh-key")
    for cluster in sorted({row["cluster"] for row in state["behind"]} - attended):
        summary = f"{cluster} is busy with another job, so the old key still opens its nodes."
        fix = (
            "The watcher finishes this once that job has ended. If the cluster is not watched,"
            " rotate again."
        )
        results.append(Result("ssh.panel_key", "warn", (), summary, fix))
    summary = (
        f"The panel's SSH key is now {state['fingerprint']}. Make a new backup: earlier ones"
        " lack it."
    )
    return report.of_results([*results, Result("ssh.panel_key", "info", (), summary)], **state)


def _report(census: dict[str, Any], key: str) -> Report:
    older, lost = census["under_older_keys"], census["unreadable"]
    summary = (
        f"{census['secrets'] - older - len(lost)} of {census['secrets']} stored secrets are under"
        f" {key}."
    )
    results = [Result("vault.key", "info", (), summary)]
    if older:
        results.append(
            Result("vault.older", "warn", (), f"{older} are under an older key.", "Rotate again.")
        )
    if lost:
        fix = "Put the original vault.key back from a backup, or enter them again."
        results.append(
            Result(
                "vault.unreadable", "fail", (), f"No key opens the secret of {listed(lost)}.", fix
            )
        )
    return report.of_results(results, **census)
