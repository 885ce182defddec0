"""The `key` commands, for the key that encrypts stored secrets and for the panel's SSH key."""

from cluster.results import Result
from cluster.text import listed
from web.core.cli import report
from web.core.cli.client import Client
from web.core.cli.commands import Group
from web.core.cli.report import Report, Row
from web.jobs.cli import Follower

key = Group("key", help="Check or rotate the panel's encryption key, or rotate its SSH key.")


@key.command()
def check() -> Report:
    """Check that every stored secret can be decrypted."""
    return _report(Client().get("vault"), "the current key")


@key.command()
def rotate() -> Report:
    """Encrypt every stored secret under a new key."""
    return _report(Client().call("POST", "vault", "rotate"), "a new key. Make a new backup")


@key.command()
def rotate_ssh() -> Report:
    """Replace the panel's SSH key on every node."""
    client = Client()
    started = client.call("POST", "ssh-key", "rotate")["jobs"]
    jobs = [Follower(client, number).follow() for number in started]
    results = [Result.from_json(row) for job in jobs for row in job["results"]]
    state = client.get("ssh-key")
    busy = {row["cluster"] for row in state["behind"]} - {job["cluster"] for job in jobs}
    for cluster in sorted(busy):
        summary = f"{cluster} is busy with another job, so the old key still opens its nodes."
        fix = (
            "The watcher finishes this once that job has ended."
            " If the cluster is not watched, rotate again."
        )
        results.append(Result("ssh.panel_key", "warn", (), summary, fix))
    summary = (
        f"The panel's SSH key is now {state['fingerprint']}."
        " Make a new backup: earlier ones lack it."
    )
    return report.of_results([*results, report.note("ssh.panel_key", summary)], **state)


def _report(counts: Row, which_key: str) -> Report:
    older = counts["under_older_keys"]
    lost = counts["unreadable"]
    current = counts["secrets"] - older - len(lost)
    summary = f"{current} of {counts['secrets']} stored secrets are under {which_key}."
    results = [report.note("vault.key", summary)]
    if older:
        summary = f"{older} are under an older key."
        results.append(Result("vault.older", "warn", (), summary, "Rotate again."))
    if lost:
        summary = f"No key opens the secret of {listed(lost)}."
        fix = "Put the original vault.key back from a backup, or enter them again."
        results.append(Result("vault.unreadable", "fail", (), summary, fix))
    return report.of_results(results, **counts)
