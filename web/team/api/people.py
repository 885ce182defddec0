"""The API for people, their roles and invitations, API tokens and status links."""

from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja import Query, Router, Schema, Status
from pydantic import Field

from cluster import access
from cluster.models import team
from tasks.team.people import (
    accounts,
    invitations,
    key_limits,
    passwords,
    roles,
    sessions,
    sso,
    status_links,
    tokens,
)
from web.core.api import lookup
from web.core.api.errors import Missing
from web.core.api.paging import Page
from web.core.api.schemas import Body, Json, Name, list_of, with_fields
from web.team import authentication, links

router = Router(tags=["team"])


class Person(Schema):
    username: str
    last_login: datetime | None
    panel_admin: bool = Field(validation_alias="is_superuser")
    active: bool = Field(validation_alias="is_active")
    roles: dict[str, str] = Field(description="In the clusters that you share with them.")

    @staticmethod
    def resolve_roles(person: Any) -> dict[str, str]:
        return {membership.cluster.name: membership.role for membership in person.shared}


class Member(Schema):
    username: Name = Field(validation_alias="user")
    role: str
    active: bool = Field(validation_alias="user.is_active")


class Invitation(Schema):
    id: int
    role: str
    note: str
    expires_at: datetime | None
    panel_admin: bool = Field(validation_alias="admin")
    clusters: list[Name]
    created_by: Name | None


class CreatedInvitation(Invitation):
    link: str


class Token(Schema):
    id: int
    name: str
    role: str
    owner: Name = Field(validation_alias="user")
    cluster: Name | None
    created_at: datetime
    expires_at: datetime | None
    expired: bool
    used_at: datetime | None
    inference: bool
    max_requests: int | None
    daily_tokens: int | None


class CreatedToken(Token):
    secret: str


class StatusLink(Schema):
    id: int
    note: str
    created_at: datetime
    expires_at: datetime | None
    created_by: Name | None


class CreatedStatusLink(StatusLink):
    link: str


class Me(Schema):
    username: str
    panel_admin: bool
    roles: dict[str, str | None]
    token: Token | None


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
    role: access.Role | None = Field(
        None, description="The most that it may do, within its owner's roles. By default, viewer."
    )
    inference: bool = Field(False, description="A personal key: it reaches /v1 and nothing else.")
    cluster: str | None = Field(None, description="The one cluster that it may reach.")
    days: int = tokens.DEFAULT_DAYS


class TokenLimits(Body):
    """Its limits at the gateway. Null lifts one, and what is left out stays as it is."""

    max_requests: int | None = Field(None, description="At once.")
    daily_tokens: int | None = Field(None, description="Prompts and answers, in a day of UTC.")


class NewStatusLink(Body):
    note: str = ""


@router.get("/me", response=Me)
def get_me(request: HttpRequest) -> Json:
    """Say who is calling, and with which roles, within the token's limits."""
    user = request.user
    return {
        "username": user.username,
        "panel_admin": access.may(user, "admin"),
        "roles": {
            cluster.name: access.role_on(user, cluster) for cluster in access.clusters_of(user)
        },
        "token": access.token_of(user),
    }


@router.post("/me/password", response={204: None})
def change_password(request: HttpRequest, body: PasswordChange) -> None:
    """Change your password. Every other browser is logged out."""
    authentication.change_password(request, body.old, body.new, body.revoke)


@router.get("/me/sessions")
def list_sessions(request: HttpRequest) -> Json:
    """List the browsers in which you are logged in."""
    logins = sessions.logins_of(request.user, request.session.session_key)
    return {"sessions": [login._asdict() for login in logins]}


@router.delete("/me/sessions", response={204: None})
def end_other_sessions(request: HttpRequest) -> None:
    """End all your sessions but the one that is calling."""
    sessions.end_others(request.user, request.session.session_key)


@router.delete("/me/sessions/{session}", response={204: None})
def end_session(request: HttpRequest, session: str) -> None:
    """End a session, and close its sockets."""
    sessions.end(request.user, session)


@router.delete("/me/sign-on", response={204: None})
def disconnect_sign_on(request: HttpRequest) -> None:
    """Disconnect single sign-on. The password is then the only way in."""
    sso.disconnect(request.user)


@router.get("/people", response=list_of("people", Person))
def list_people(request: HttpRequest, page: Query[Page]) -> Json:
    """List the panel's admins, and those with whom you share a cluster."""
    return page.of("people", roles.visible_to(request.user), by="username")


@router.patch("/people/{username}", response=Person)
def edit_person(request: HttpRequest, username: str, body: PersonEdit) -> User:
    """Make or unmake a panel admin, or deactivate somebody. The last admin stays."""
    person = _account(request, username)
    roles.edit(request.user, person, body.panel_admin, body.active)
    return roles.visible_to(request.user).get(pk=person.pk)


@router.post("/people/{username}/password-reset", response={201: Json})
def offer_password_reset(request: HttpRequest, username: str) -> Status[Json]:
    """Make a link that sets a new password, once, within a day. Using it ends their tokens."""
    secret = passwords.offer_reset(request.user, _account(request, username))
    return Status(201, {"link": links.absolute(request, "reset", secret)})


@router.post("/people/{username}/revoke-access", response={201: Json})
def revoke_access(request: HttpRequest, username: str) -> Status[Json]:
    """End somebody's password, sessions, tokens and links. `link` lets them in again."""
    secret = passwords.revoke_access(request.user, _account(request, username))
    return Status(201, {"link": links.absolute(request, "reset", secret)})


@router.get("/clusters/{cluster}/members", response=list_of("members", Member))
def list_members(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    """List the people who have a role here. The panel's admins need none."""
    return page.of("members", roles.members(lookup.cluster(request, cluster)), by="pk")


@router.put("/clusters/{cluster}/members/{username}", response=Member)
def set_role(request: HttpRequest, cluster: str, username: str, body: NewRole) -> team.Membership:
    """Give an account a role, in place of any that it had here."""
    row = lookup.cluster(request, cluster)
    person = roles.set_role(request.user, row, username, body.role)
    return roles.members(row).get(user=person)


@router.delete("/clusters/{cluster}/members/{username}", response={204: None})
def remove_role(request: HttpRequest, cluster: str, username: str) -> None:
    """Take a role away, and end that person's reservations, links and waiting jobs here."""
    roles.set_role(request.user, lookup.cluster(request, cluster), username, None)


@router.get("/invitations", response=list_of("invitations", Invitation))
def list_invitations(request: HttpRequest, page: Query[Page]) -> Json:
    """List the unused invitations that you could have made."""
    return page.of("invitations", invitations.visible_to(request.user))


@router.post("/invitations", response={201: CreatedInvitation})
def create_invitation(request: HttpRequest, body: NewInvitation) -> Status[object]:
    """Make an invitation. Only this answer holds its link."""
    clusters = [lookup.cluster(request, name) for name in body.clusters]
    row, secret = invitations.create(request.user, body.panel_admin, body.role, clusters, body.note)
    return Status(201, with_fields(row, link=links.absolute(request, "join", secret)))


@router.delete("/invitations/{invitation}", response={204: None})
def revoke_invitation(request: HttpRequest, invitation: int) -> None:
    rows = invitations.visible_to(request.user)
    invitations.revoke(request.user, lookup.numbered(rows, "invitation", invitation))


@router.get("/tokens", response=list_of("tokens", Token))
def list_tokens(request: HttpRequest, page: Query[Page]) -> Json:
    """List your tokens and personal keys. A panel admin gets everybody's."""
    return page.of("tokens", tokens.visible_to(request.user))


@router.post("/tokens", response={201: CreatedToken})
def create_token(request: HttpRequest, body: NewToken) -> Status[object]:
    """Make a token. Only this answer holds its secret. It ends with the token that made it."""
    cluster = lookup.cluster(request, body.cluster) if body.cluster else None
    row, secret = tokens.create(
        request.user, body.name, body.role, cluster, body.days, body.inference
    )
    return Status(201, with_fields(row, secret=secret))


@router.patch("/tokens/{token}", response=Token)
def limit_token(request: HttpRequest, token: int, body: TokenLimits) -> team.Token:
    """Set or lift a key's limits at the gateway. It needs a panel admin."""
    row = lookup.numbered(tokens.visible_to(request.user), "token", token)
    limits = key_limits.limits_of(row) | body.model_dump(exclude_unset=True)
    key_limits.set_limits(request.user, row, **limits)
    return row


@router.delete("/tokens/{token}", response={204: None})
def revoke_token(request: HttpRequest, token: int) -> None:
    """Revoke a token, and the tokens and links that it made. Its sockets close."""
    tokens.revoke(request.user, lookup.numbered(tokens.visible_to(request.user), "token", token))


@router.get("/clusters/{cluster}/status-links", response=list_of("status_links", StatusLink))
def list_status_links(request: HttpRequest, cluster: str, page: Query[Page]) -> Json:
    rows = status_links.of_cluster(request.user, lookup.cluster(request, cluster))
    return page.of("status_links", rows)


@router.post("/clusters/{cluster}/status-links", response={201: CreatedStatusLink})
def create_status_link(request: HttpRequest, cluster: str, body: NewStatusLink) -> Status[object]:
    """Make a status link. Only this answer holds it. With /json after it, it gives JSON."""
    row, secret = status_links.create(request.user, lookup.cluster(request, cluster), body.note)
    return Status(201, with_fields(row, link=links.absolute(request, "status", secret)))


@router.delete("/clusters/{cluster}/status-links/{link}", response={204: None})
def revoke_status_link(request: HttpRequest, cluster: str, link: int) -> None:
    rows = status_links.of_cluster(request.user, lookup.cluster(request, cluster))
    status_links.revoke(request.user, lookup.numbered(rows, "link", link))


def _account(request: HttpRequest, username: str) -> User:
    access.require(request.user, "admin")
    person = accounts.named(username)
    if person:
        return person
    summary = f"There is no account named “{username[:150]}”."
    raise Missing("account.username", summary, "See `patchbay people list`.")
