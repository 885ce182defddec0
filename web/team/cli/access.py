"""The commands for browser sessions, API tokens and status links."""

from click import BadParameter, Choice, UsageError, argument, option

from cluster.text import counted
from web.core.cli import report, text
from web.core.cli.client import Client
from web.core.cli.commands import ID, Group, cluster_argument, flag
from web.core.cli.report import Output, Report, Row
from web.team.cli.people import ROLES

session = Group("session", help="List and end your sessions in browsers.")
token = Group("token", help="Create, list, limit and revoke API tokens and personal keys.")
status_link = Group("status-link", help="Create, list and revoke read-only status links.")


@session.command("list")
def list_sessions() -> Report:
    """List your sessions."""
    rows = Client().get("me", "sessions")["sessions"]
    notes = [
        f"{row['id']}: {row['browser']} at {row['address']}, until {row['expires_at'][:10]}"
        for row in rows
    ]
    notes = notes or ["This token's owner is not logged in anywhere."]
    return report.of_notes("session", notes, sessions=rows)


@session.command("end")
@argument("id", help="As `patchbay session list` shows it, or `all`.")
def end_session(id: str) -> Report:
    """End a session."""
    if id == "all":
        Client().call("DELETE", "me", "sessions")
        return report.of_notes("session", ["All of your sessions have ended."])
    Client().call("DELETE", "me", "sessions", id)
    return report.of_notes("session", ["The session has ended."])


@token.command("create")
@argument("name")
@option("--role", type=Choice(ROLES), help="Its highest role. By default, viewer.")
@flag("--inference", help="Make a personal key, which reaches /v1 and nothing else.")
@option("--cluster", help="The one cluster that it may reach.")
@option("--days", metavar="N", default=90, show_default=True, help="How long it lasts.")
def create_token(**body: object) -> Report:
    """Create a token, and print it once."""
    client = Client()
    row = client.call("POST", "tokens", body=body)
    secret = row.pop("secret")
    notes = [_describe_token(row), f"It is shown only now: {secret}"]
    if row["inference"]:
        gateway, connect = client.page_url("v1"), client.page_url("connect")
        notes.append(f"Use it at {gateway}. For each program's settings, open {connect}")
    return report.of_notes("token", notes, token=row, secret=secret)


@token.command("list")
def list_tokens() -> Report:
    """List the tokens."""
    rows = Client().get_all("tokens")
    notes = list(map(_describe_token, rows)) or ["There is no token."]
    return report.of_notes("token", notes, tokens=rows)


def _limit(word: str) -> str:
    digits = word.replace(",", "").replace("_", "").strip().lower()
    if digits != "none" and not (digits.isdecimal() and len(digits) < 20):
        raise BadParameter(f"“{word}” is neither a whole number nor none.")
    return digits


@token.command("limit")
@argument("id", type=ID)
@option("--max-requests", metavar="N|none", type=_limit, help="Its requests at once.")
@option("--daily-tokens", metavar="N|none", type=_limit, help="Its tokens in a day of UTC.")
def limit_token(id: int, **limits: str | None) -> Report:
    """Set or lift a key's limits at the gateway."""
    body = {name: None if word == "none" else int(word) for name, word in limits.items() if word}
    if not body:
        raise UsageError("give --max-requests, --daily-tokens or both.")
    row = Client().call("PATCH", "tokens", id, body=body)
    return report.of_notes("token", [_describe_token(row)], token=row)


@token.command("revoke")
@argument("id", type=ID)
def revoke_token(id: int) -> Report:
    """Revoke a token."""
    Client().call("DELETE", "tokens", id)
    return report.of_notes("token", [f"Token {id} is revoked."])


def _describe_token(row: Row) -> str:
    reach = "only the models" if row["inference"] else f"up to {row['role']}"
    ends = "expired on" if row["expired"] else "until"
    clusters = row["cluster"] or "its owner's clusters"
    parts = [
        f"{row['id']}: {row['name']} ({row['owner']})",
        f"{reach} of {clusters}",
        f"{ends} {row['expires_at'][:10]}",
    ]
    if row["max_requests"]:
        parts.append(f"{counted(row['max_requests'], 'request')} at once")
    if row["daily_tokens"]:
        parts.append(f"{row['daily_tokens']:,} tokens a day")
    return ", ".join(parts)


@status_link.command("create")
@cluster_argument
@option("--note", default="", help="Who or what it is for.")
def create_link(cluster: str, note: str) -> Output:
    """Create a status link, and print it once."""
    row = Client().call("POST", "clusters", cluster, "status-links", body={"note": note})
    notes = [f"Status link {row['id']} is shown only now."]
    if row["expires_at"]:
        notes.append(f"It ends with this token, on {row['expires_at'][:10]}.")
    return text.with_link(report.of_notes("status_link", notes, id=row["id"], link=row["link"]))


@status_link.command("list")
@cluster_argument
def list_links(cluster: str) -> Report:
    """List a cluster's status links."""
    rows = Client().get_all("clusters", cluster, "status-links", key="status_links")
    notes = [
        f"{row['id']}: made on {row['created_at'][:10]}. {row['note']}".strip() for row in rows
    ]
    notes = notes or [f"{cluster} has no status link."]
    return report.of_notes("status_link", notes, status_links=rows)


@status_link.command("revoke")
@cluster_argument
@argument("id", type=ID)
def revoke_link(cluster: str, id: int) -> Report:
    """Revoke a status link."""
    Client().call("DELETE", "clusters", cluster, "status-links", id)
    return report.of_notes("status_link", [f"Status link {id} is revoked."])
