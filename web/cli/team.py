"""The commands for people, roles, invitations, API tokens and status links."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from cluster.results import Result
from cluster.text import listed
from web.cli import report
from web.cli.parser import add_command, within
from web.cli.report import Report

if TYPE_CHECKING:
    from web.cli.client import Client

ROLES = ("viewer", "operator", "admin")
NUMBER = within(1, 10**9)


def declare(commands: Any) -> None:
    people = _group(commands, "people", "list people, and change what they may do")
    add_command(people, "list", "team.list_people", "list people and their roles")
    role = add_command(
        people, "role", "team.set_role", "give or take a role on a cluster", "cluster", "username"
    )
    role.add_argument("role", choices=[*ROLES, "none"])
    for name, does, change in (
        ("promote", "make somebody an admin of the whole panel", {"panel_admin": True}),
        ("demote", "take the panel's admin role away", {"panel_admin": False}),
        ("deactivate", "end somebody's logins, tokens, links and reservations", {"active": False}),
        ("reactivate", "let somebody log in again", {"active": True}),
    ):
        add_command(people, name, "team.edit_person", does, "username").set_defaults(change=change)
    does = "end somebody's password, sessions, tokens and links, and print a reset link"
    add_command(people, "revoke-access", "team.revoke_access", does, "username")

    session = _group(commands, "session", "list and end your sessions in browsers")
    add_command(session, "list", "team.list_sessions", "list them")
    add_command(session, "end", "team.end_session", "end one").add_argument(
        "id", help="as listed, or `all`"
    )

    invitation = _group(commands, "invitation", "list and revoke the links that `invite` makes")
    add_command(invitation, "list", "team.list_invitations", "list unused invitations")
    add_command(invitation, "revoke", "team.revoke_invitation", "revoke one").add_argument(
        "id", type=NUMBER
    )

    token = _group(commands, "token", "make, list and revoke API tokens")
    create = add_command(
        token, "create", "team.create_token", "make a token, and print it once", "name"
    )
    create.add_argument(
        "--role", choices=ROLES, default="viewer", help="the most that it may do (%(default)s)"
    )
    create.add_argument("--cluster", help="the one cluster that it may reach")
    create.add_argument(
        "--days", metavar="N", type=int, default=90, help="how long it lasts (%(default)s)"
    )
    add_command(token, "list", "team.list_tokens", "list tokens")
    add_command(token, "revoke", "team.revoke_token", "revoke one").add_argument("id", type=NUMBER)

    link = _group(commands, "status-link", "make, list and revoke read-only status links")
    create = add_command(
        link, "create", "team.create_link", "make a link, and print it once", "cluster"
    )
    create.add_argument("--note", default="", help="who or what it is for")
    add_command(link, "list", "team.list_links", "list a cluster's links", "cluster")
    add_command(link, "revoke", "team.revoke_link", "revoke one", "cluster").add_argument(
        "id", type=NUMBER
    )


def list_people(args: Namespace) -> Report:
    rows = _client().every("people", "people")
    return _said(
        "account", [_person(row) for row in rows] or ["There is no account yet."], people=rows
    )


def set_role(args: Namespace) -> Report:
    route = "clusters", args.cluster, "members", args.username
    if args.role == "none":
        _client().call("DELETE", *route)
        return _said("account.role", [f"{args.username} has no role on {args.cluster}."])
    member = _client().call("PUT", *route, body={"role": args.role})
    return _said(
        "account.role",
        [f"{member['username']} is now {args.role} of {args.cluster}."],
        member=member,
    )


def edit_person(args: Namespace) -> Report:
    row = _client().call("PATCH", "people", args.username, body=args.change)
    return _said("account", [_person(row)], person=row)


def revoke_access(args: Namespace) -> Report:
    link = _client().call("POST", "people", args.username, "revoke-access")["link"]
    summary = (
        f"{args.username}'s password, sessions, tokens and links have ended. This link lets them"
        " in, within a day."
    )
    return _said("account.access", [summary], link=link)


def list_sessions(args: Namespace) -> Report:
    rows = _client().call("GET", "me", "sessions")["sessions"]
    lines = [
        f"{row['id']}: {row['browser']} at {row['address']}, until {row['expires_at'][:10]}"
        for row in rows
    ]
    return _said("session", lines or ["This token's owner is logged in nowhere."], sessions=rows)


def end_session(args: Namespace) -> Report:
    if args.id == "all":
        _client().call("DELETE", "me", "sessions")
        return _said("session", ["All of your sessions have ended."])
    _client().call("DELETE", "me", "sessions", args.id)
    return _said("session", ["The session has ended."])


def list_invitations(args: Namespace) -> Report:
    rows = _client().every("invitations", "invitations")
    lines = [
        f"{row['id']}: {_offer(row)}, until {row['expires_at'][:10]}. {row['note']}".strip()
        for row in rows
    ]
    return _said("account.invitation", lines or ["No invitation is waiting."], invitations=rows)


def revoke_invitation(args: Namespace) -> Report:
    _client().call("DELETE", "invitations", args.id)
    return _said("account.invitation", [f"Invitation {args.id} is revoked."])


def create_token(args: Namespace) -> Report:
    body = {"name": args.name, "role": args.role, "cluster": args.cluster, "days": args.days}
    row = _client().call("POST", "tokens", body=body)
    secret = row.pop("secret")
    return _said(
        "token", [_token(row), f"It is shown only now: {secret}"], token=row, secret=secret
    )


def list_tokens(args: Namespace) -> Report:
    rows = _client().every("tokens", "tokens")
    return _said("token", [_token(row) for row in rows] or ["There is no token."], tokens=rows)


def revoke_token(args: Namespace) -> Report:
    _client().call("DELETE", "tokens", args.id)
    return _said("token", [f"Token {args.id} is revoked."])


def create_link(args: Namespace) -> Report:
    row = _client().call("POST", "clusters", args.cluster, "status-links", body={"note": args.note})
    lines = [f"Status link {row['id']} is shown only now."]
    if row["expires_at"]:
        lines.append(f"It ends with this token, on {row['expires_at'][:10]}.")
    return _said("status_link", lines, id=row["id"], link=row["link"])


def list_links(args: Namespace) -> Report:
    rows = _client().every("status_links", "clusters", args.cluster, "status-links")
    lines = [
        f"{row['id']}: made on {row['created_at'][:10]}. {row['note']}".strip() for row in rows
    ]
    return _said("status_link", lines or [f"{args.cluster} has no status link."], status_links=rows)


def revoke_link(args: Namespace) -> Report:
    _client().call("DELETE", "clusters", args.cluster, "status-links", args.id)
    return _said("status_link", [f"Status link {args.id} is revoked."])


def _group(commands: Any, name: str, meaning: str) -> Any:
    return commands.add_parser(name, help=meaning).add_subparsers(metavar="COMMAND", required=True)


def _client() -> "Client":
    from web.cli.client import Client

    return Client()


def _said(check: str, lines: list[str], **more: Any) -> Report:
    return report.of_results([Result(check, "info", (), line) for line in lines], **more)


def _person(row: dict[str, Any]) -> str:
    held = (
        ["admin of the panel"]
        if row["panel_admin"]
        else [f"{role} of {name}" for name, role in row["roles"].items()]
    )
    return (
        f"{row['username']}: {listed(held) or 'no role'}{'' if row['active'] else ' (deactivated)'}"
    )


def _offer(row: dict[str, Any]) -> str:
    if row["panel_admin"]:
        return "admin of the panel"
    return f"{row['role']} of {listed(row['clusters'])}" if row["clusters"] else "no role"


def _token(row: dict[str, Any]) -> str:
    scope = f"up to {row['role']} of {row['cluster'] or 'any cluster'}"
    ending = f"{'expired on' if row['expired'] else 'until'} {row['expires_at'][:10]}"
    return f"{row['id']}: {row['name']} ({row['owner']}), {scope}, {ending}"
