"""The commands for people, their roles, invitations and passwords."""

from click import Choice, argument, option

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import report, terminal, text
from web.core.cli.client import Client
from web.core.cli.commands import ID, Group, cluster_argument, command, flag
from web.core.cli.report import Output, Report, Row
from web.panel.cli.running import open_data_folder, panel_url

ROLES = ("viewer", "user", "operator", "admin")

people = Group("people", help="List people, and change what they may do.")
invitation = Group("invitation", help="List and revoke the links that `invite` makes.")

username_argument = argument("username")


@command()
@flag("--admin", help="Make it the account of an admin of the whole panel.")
@option(
    "--role", type=Choice(ROLES), default="operator", show_default=True, help="On the clusters."
)
@option("--cluster", "clusters", multiple=True, help="Needed if the panel has several clusters.")
@flag("--all-clusters", help="Give the role on every cluster that exists now.")
def invite(admin: bool, role: str, clusters: list[str], all_clusters: bool) -> Output:
    """Print a link that creates a teammate's account."""
    open_data_folder()
    from tasks.team.people import accounts, invitations

    secret = accounts.invite(admin, role, [*clusters, "*"] if all_clusters else clusters)
    account = "an admin's account" if admin else "an account"
    summary = f"This link creates {account}, once, within {invitations.LIFE.days} days."
    results = [report.note("account.invitation", summary), *accounts.role_given_by(secret)]
    return text.with_link(report.of_results(results, link=f"{panel_url()}/join/{secret}"))


@command()
@username_argument
@flag("--password-stdin", help="Read the password from stdin.")
def reset_password(username: str, password_stdin: bool) -> Report:
    """Set a person's password."""
    open_data_folder()
    from tasks.team.people import accounts

    user = accounts.person(username)
    if password_stdin:
        password = terminal.password_from_stdin()
    elif not terminal.can_ask():
        raise Problem("cli.password", "There is no terminal to ask on.", "Pass --password-stdin.")
    else:
        password = terminal.ask_password(f"New password for {user}: ")
        if password != terminal.ask_password("Again: "):
            summary = "The two passwords differ, so nothing was changed."
            raise Problem("cli.password", summary, "Try again.")
    accounts.reset_password(user, password)
    summary = (
        f"{user} has a new password, and is logged out everywhere."
        " Their tokens and links are revoked."
    )
    return report.of_notes("account.password", [summary])


@people.command("list")
def list_people() -> Report:
    """List people and their roles."""
    rows = Client().get_all("people")
    notes = list(map(_describe_person, rows)) or ["There is no account yet."]
    return report.of_notes("account", notes, people=rows)


@people.command("role")
@cluster_argument
@username_argument
@argument("role", type=Choice([*ROLES, "none"]))
def set_role(cluster: str, username: str, role: str) -> Report:
    """Give somebody a role on a cluster, or take it away."""
    route = ("clusters", cluster, "members", username)
    if role == "none":
        Client().call("DELETE", *route)
        return report.of_notes("account.role", [f"{username} has no role on {cluster}."])
    member = Client().call("PUT", *route, body={"role": role})
    summary = f"{member['username']} is now {role} of {cluster}."
    return report.of_notes("account.role", [summary], member=member)


@people.command()
@username_argument
def promote(username: str) -> Report:
    """Make somebody an admin of the whole panel."""
    return _edit_person(username, panel_admin=True)


@people.command()
@username_argument
def demote(username: str) -> Report:
    """Take away somebody's role as an admin of the whole panel."""
    return _edit_person(username, panel_admin=False)


@people.command()
@username_argument
def deactivate(username: str) -> Report:
    """End somebody's logins, tokens, links and reservations."""
    return _edit_person(username, active=False)


@people.command()
@username_argument
def reactivate(username: str) -> Report:
    """Let somebody log in again."""
    return _edit_person(username, active=True)


@people.command()
@username_argument
def revoke_access(username: str) -> Output:
    """End somebody's password, sessions, tokens and links, and print a reset link."""
    link = Client().call("POST", "people", username, "revoke-access")["link"]
    summary = (
        f"{username}'s password, sessions, tokens and links have ended."
        " This link lets them in, within a day."
    )
    return text.with_link(report.of_notes("account.access", [summary], link=link))


@invitation.command("list")
def list_invitations() -> Report:
    """List the unused invitations."""
    rows = Client().get_all("invitations")
    notes = [
        f"{row['id']}: {_offered_role(row)}, until {row['expires_at'][:10]}. {row['note']}".strip()
        for row in rows
    ]
    notes = notes or ["No invitation is waiting."]
    return report.of_notes("account.invitation", notes, invitations=rows)


@invitation.command()
@argument("id", type=ID)
def revoke(id: int) -> Report:
    """Revoke an invitation."""
    Client().call("DELETE", "invitations", id)
    return report.of_notes("account.invitation", [f"Invitation {id} is revoked."])


def _edit_person(username: str, **change: bool) -> Report:
    row = Client().call("PATCH", "people", username, body=change)
    return report.of_notes("account", [_describe_person(row)], person=row)


def _describe_person(row: Row) -> str:
    roles = listed(f"{role} of {cluster}" for cluster, role in row["roles"].items())
    if row["panel_admin"]:
        roles = "admin of the panel"
    state = "" if row["active"] else " (deactivated)"
    return f"{row['username']}: {roles or 'no role'}{state}"


def _offered_role(row: Row) -> str:
    if row["panel_admin"]:
        return "admin of the panel"
    return f"{row['role']} of {listed(row['clusters'])}" if row["clusters"] else "no role"
