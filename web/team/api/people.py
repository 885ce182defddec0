"""People, their roles and invitations, API tokens and status links."""

from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import Field

from cluster import access
from cluster.models.team import Invitation, Membership, StatusLink, Token
from web.core.api import lookup
from web.core.api.errors import Missing
from web.core.api.paging import Page
from web.core.api.shapes import Body, Json, fields_of
from web.team import (
    accounts,
    invitations,
    links,
    passwords,
    roles,
    sessions,
    sso,
    status_links,
    tokens,
)

router = Router(tags=["people"])


class PasswordChange(Body):
    old: str
    new: str
    revoke: bool = Field(
        False,
        description="Also revoke your tokens, this one included, and the links that you made.",
    )


class PersonEdit(Body):
    """What is left out stays as it is."""

    panel_admin: bool | None = None
    active: bool | None = None


class NewRole(Body):
    role: access.Role


class NewInvitation(Body):
    role: access.Role = "operator"
    clusters: list[str] = Field([], max_length=200)
    panel_admin: bool = False
    note: str = ""


class NewToken(Body):
    name: str
    role: access.Role = Field(
        "viewer", description="The most that it may do. It never does more than its owner."
    )
    cluster: str | None = Field(None, description="The one cluster that it may reach.")
    days: int = tokens.DEFAULT_DAYS


class NewStatusLink(Body):
    note: str = ""


@router.get("/me")
def get_me(request: HttpRequest) -> Json:
    """Who is calling, and with which roles, after the token's limits."""
    user, token = request.user, access.token_of(request.user)
    return {
        "username": user.username,
        "panel_admin": access.may(user, "admin"),
        "roles": {
            cluster.name: access.role_on(user, cluster) for cluster in access.clusters_of(user)
        },
        "token": token and _token(token),
    }


@router.post("/me/password", response={204: None})
def change_password(request: HttpRequest, body: PasswordChange) -> None:
    """Logs out every other browser."""
    passwords.change(request, body.old, body.new, body.revoke)


@router.get("/me/sessions")
def list_sessions(request: HttpRequest) -> Json:
    """The browsers in which you are logged in."""
    return {"sessions": [one._asdict() for one in sessions.of_caller(request)]}


@router.delete("/me/sessions", response={204: None})
def end_other_sessions(request: HttpRequest) -> None:
    """All but the one that is calling."""
    sessions.end_others(request)


@router.delete("/me/sessions/{session}", response={204: None})
def end_session(request: HttpRequest, session: str) -> None:
    """Also closes its sockets."""
    sessions.end(request, session)


@router.delete("/me/sign-on", response={204: None})
def disconnect_sign_on(request: HttpRequest) -> None:
    """Leaves the password as the only way in."""
    sso.disconnect(request.user)


@router.get("/people")
def list_people(request: HttpRequest, page: Query[Page]) -> Json:
    """The panel's admins, and those with whom the caller shares a cluster."""
    return page.of("people", roles.visible_to(request.user), _person, by="username")


@router.patch("/people/{username}")
def edit_person(request: HttpRequest, username: str, body: PersonEdit) -> Json:
    """Makes or unmakes a panel admin; deactivates or reactivates. The last admin stays."""
    person = _account(request, username)
    roles.edit(request.user, person, body.panel_admin, body.active)
    return _person(roles.visible_to(request.user).get(pk=person.pk))


@router.post("/people/{username}/password-reset", response={201: Json})
def offer_password_reset(request: HttpRequest, username: str) -> Status[Json]:
    """A link with which that person chooses a new password, once, within a day. Using it ends their tokens."""
    secret = passwords.offer_reset(request.user, _account(request, username))
    return Status(201, {"link": links.absolute(request, "reset", secret)})


@router.post("/people/{username}/revoke-access", response={201: Json})
def revoke_access(request: HttpRequest, username: str) -> Status[Json]:
    """Ends that person's password, sessions, tokens and links at once. Their roles stay, and `link` lets them in."""
    secret = passwords.revoke_access(request.user, _account(request, username))
    return Status(201, {"link": links.absolute(request, "reset", secret)})


@router.get("/clusters/{cluster}/members")
def list_members(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """The panel's admins need no role, and are not listed."""
    return page.of("members", roles.members(lookup.cluster(request, cluster)), _member, by="pk")


@router.put("/clusters/{cluster}/members/{username}")
def set_role(request: HttpRequest, cluster: str, username: str, body: NewRole) -> Json:
    """Gives an account a role, in place of any that it had here."""
    row = lookup.cluster(request, cluster)
    return _member(
        roles.members(row).get(user=roles.set_role(request.user, row, username, body.role))
    )


@router.delete("/clusters/{cluster}/members/{username}", response={204: None})
def remove_role(request: HttpRequest, cluster: str, username: str) -> None:
    """Also closes that person's sockets, and ends their reservations, links and waiting jobs on this cluster."""
    roles.set_role(request.user, lookup.cluster(request, cluster), username, None)


@router.get("/invitations")
def list_invitations(request: HttpRequest, page: Query[Page]) -> Json:
    """Unused ones that the caller could have made."""
    return page.of("invitations", invitations.visible_to(request.user), _invitation)


@router.post("/invitations", response={201: Json})
def create_invitation(request: HttpRequest, body: NewInvitation) -> Status[Json]:
    """Only this answer holds the link."""
    clusters = [lookup.cluster(request, name) for name in body.clusters]
    row, secret = invitations.create(request.user, body.panel_admin, body.role, clusters, body.note)
    return Status(201, _invitation(row) | {"link": links.absolute(request, "join", secret)})


@router.delete("/invitations/{invitation}", response={204: None})
def revoke_invitation(request: HttpRequest, invitation: int) -> None:
    """Its link stops working at once."""
    invitations.revoke(
        request.user,
        lookup.numbered(invitations.visible_to(request.user), "invitation", invitation),
    )


@router.get("/tokens")
def list_tokens(request: HttpRequest, page: Query[Page]) -> Json:
    """One's own; for a panel admin, everybody's."""
    return page.of("tokens", tokens.visible_to(request.user), _token)


@router.post("/tokens", response={201: Json})
def create_token(request: HttpRequest, body: NewToken) -> Status[Json]:
    """Only this answer holds the secret. A token made with a token ends when that one does."""
    cluster = lookup.cluster(request, body.cluster) if body.cluster else None
    row, secret = tokens.create(request.user, body.name, body.role, cluster, body.days)
    return Status(201, _token(row) | {"secret": secret})


@router.delete("/tokens/{token}", response={204: None})
def revoke_token(request: HttpRequest, token: int) -> None:
    """Also closes the sockets that it opened, and revokes the tokens and links that it made."""
    tokens.revoke(request.user, lookup.numbered(tokens.visible_to(request.user), "token", token))


@router.get("/clusters/{cluster}/status-links")
def list_status_links(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """Without their secrets, which are not stored."""
    return page.of(
        "status_links",
        status_links.of_cluster(request.user, lookup.cluster(request, cluster)),
        _link,
    )


@router.post("/clusters/{cluster}/status-links", response={201: Json})
def create_status_link(request: HttpRequest, cluster: str, body: NewStatusLink) -> Status[Json]:
    """Only this answer holds the link. With /json after it, it answers in JSON."""
    row, secret = status_links.create(request.user, lookup.cluster(request, cluster), body.note)
    return Status(201, _link(row) | {"link": links.absolute(request, "status", secret)})


@router.delete("/clusters/{cluster}/status-links/{link}", response={204: None})
def revoke_status_link(request: HttpRequest, cluster: str, link: int) -> None:
    """It stops working at once."""
    rows = status_links.of_cluster(request.user, lookup.cluster(request, cluster))
    status_links.revoke(request.user, lookup.numbered(rows, "link", link))


def _account(request: HttpRequest, username: str) -> User:
    access.require(request.user, "admin")
    person = accounts.named(username)
    if person:
        return person
    raise Missing(
        "account.username",
        f"There is no account named “{username[:150]}”.",
        "See `patchbay people list`.",
    )


def _person(row: Any) -> Json:
    held = {membership.cluster.name: membership.role for membership in row.shared}
    return fields_of(row, "username", "last_login") | {
        "panel_admin": row.is_superuser,
        "active": row.is_active,
        "roles": held,
    }


def _member(row: Membership) -> Json:
    return {"username": row.user.username, "role": row.role, "active": row.user.is_active}


def _invitation(row: Invitation) -> Json:
    return fields_of(row, "id", "role", "note", "expires_at") | {
        "panel_admin": row.admin,
        "clusters": [cluster.name for cluster in row.clusters.all()],
        "created_by": row.created_by and row.created_by.username,
    }


def _token(row: Token) -> Json:
    fields = fields_of(row, "id", "name", "role", "created_at", "expires_at", "expired", "used_at")
    return fields | {"owner": row.user.username, "cluster": row.cluster and row.cluster.name}


def _link(row: StatusLink) -> Json:
    fields = fields_of(row, "id", "note", "created_at", "expires_at")
    return fields | {"created_by": row.created_by and row.created_by.username}
