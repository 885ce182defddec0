"""The commands for the gateway's aliases and usage."""

from click import UsageError, argument

from web.core.cli import report
from web.core.cli.client import Client
from web.core.cli.commands import command, flag
from web.core.cli.report import Report


@command()
@argument("name", required=False)
@argument("model", required=False, help="A recipe, an adopted model, a served name or an alias.")
@flag("--remove", help="Remove the alias.")
def alias(name: str | None, model: str | None, remove: bool) -> Report:
    """Give a model a second name at the gateway, or list those names."""
    if name and bool(model) == remove:
        raise UsageError("after NAME, give either MODEL or --remove.")
    if not name and (remove or model):
        raise UsageError("give the alias's NAME.")
    client = Client()
    notes = []
    if remove:
        client.call("DELETE", "aliases", name)
        notes = [f"The alias {name} is removed."]
    elif name:
        row = client.call("PUT", "aliases", name, body={"model": model})
        notes = [f"{row['name']} points to {row['model']}."]
    aliases = client.get("aliases")["aliases"]
    notes = notes or [f"{each} points to {target}." for each, target in aliases.items()]
    return report.of_notes("alias", notes or ["There is no alias."], aliases=aliases)
