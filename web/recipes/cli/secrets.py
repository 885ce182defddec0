"""The `secret` commands, which keep the tokens and keys that recipes use."""

from click import argument

from cluster.text import decode, listed
from web.core.cli import files, report, terminal
from web.core.cli.client import Client
from web.core.cli.commands import Group
from web.core.cli.report import Output, Report
from web.recipes.cli.recipes import show_stored

# More than the panel accepts, so that it refuses a value that was cut short here.
MAX_SECRET_BYTES = 64 * 1024

secret = Group("secret", help="Keep the tokens and keys that recipes use.")


@secret.command("set")
@argument("name")
def set_secret(name: str) -> Output:
    """Store a secret. Its value is asked for, or read from stdin."""
    if terminal.can_ask():
        value = terminal.ask_password("Value: ")
    else:
        value = decode(files.read_bytes_or_stdin("-", MAX_SECRET_BYTES))
    stored = Client().call("PUT", "secrets", name, body={"value": value})
    return show_stored(report.of_results(stored=[stored["name"]]))


@secret.command("list")
def list_secrets() -> Report:
    """List the secrets' names, and the recipes that use them."""
    rows = Client().get_all("secrets")
    lines = [
        f"{row['name']}  used by {listed(row['recipes'])}" if row["recipes"] else row["name"]
        for row in rows
    ]
    return report.of_results(secrets=rows, document="\n".join(lines) or "No secrets yet.")


@secret.command()
@argument("name")
def delete(name: str) -> Report:
    """Delete a secret."""
    Client().call("DELETE", "secrets", name)
    return report.of_notes("secret.delete", [f"{name} is deleted."])
