"""Makes, checks and revokes API tokens.

A token is shown once, expires, and never does more than its owner may do at that moment.
"""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import DatabaseError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Invitation, PasswordReset, StatusLink, Token, digest
from cluster.results import Problem
from tasks.team import unstarted_jobs
from tasks.team.people import inputs

PREFIX = "pbt_"  # so that a scanner can recognise one that has leaked
DEFAULT_DAYS, MAX_DAYS = 90, 730
MAX_TOKENS = 50  # a person
USE_NOTED_EVERY = timedelta(minutes=5)


def require_own_account(user: access.Person) -> User:
    """Return the user's account, or raise if they call with a limited token.

    Such a token must not make itself a wider one, or touch the account behind it.
    """
    access.require(user, "viewer")
    assert isinstance(user, User)
    token = access.token_of(user)
    if token and (token.role != "admin" or token.cluster_id):
        summary = f"The token “{token}” is limited, so it cannot manage its owner's account."
        fix = "Use the panel's pages, or a token with no limits."
        raise access.Forbidden("access.scope", summary, fix)
    return user


def visible_to(user: access.Person) -> QuerySet[Token]:
    """Return the user's tokens. A panel admin gets everybody's."""
    owner = require_own_account(user)
    rows = Token.objects.filter(expires_at__isnull=False).select_related("user", "cluster")
    return rows if access.may(user, "admin") else rows.filter(user=owner)


def expiry(user: access.Person | None, life: timedelta) -> datetime:
    """Return when something that is made now expires: never later than the token that makes it."""
    token = Token.in_use_by(user)
    end = timezone.now() + life
    return min(end, token.expires_at) if token and token.expires_at else end


def create(
    user: access.Person, name: str, role: str, cluster: Cluster | None, days: int
) -> tuple[Token, str]:
    owner = require_own_account(user)
    access.require(user, "viewer", cluster)
    name = inputs.label(name)
    if not name:
        summary = "A token needs a name."
        fix = "Name it after what will use it, such as prometheus."
        raise Problem("token.name", summary, fix)
    if not 1 <= days <= MAX_DAYS:
        summary = f"A token lasts from 1 to {MAX_DAYS} days."
        raise Problem("token.days", summary, "Choose a number in that range.")
    if owner.tokens.count() >= MAX_TOKENS:
        summary = f"A person holds at most {MAX_TOKENS} tokens."
        raise Problem("token.count", summary, "Revoke one first.")
    secret = PREFIX + secrets.token_urlsafe(32)
    with transaction.atomic():
        token = owner.tokens.create(
            name=name,
            digest=digest(secret),
            role=inputs.role(role),
            cluster=cluster,
            parent=access.token_of(user),
            expires_at=expiry(user, timedelta(days=days)),
        )
        audit.record(user, "token.create", token, after=_described(token))
    return token, secret


def revoke(user: access.Person, token: Token) -> None:
    if token.user_id != require_own_account(user).pk:
        access.require(user, "admin")
    destroy(user, Token.objects.filter(pk=token.pk))


@transaction.atomic
def destroy(by: access.Person | str, chosen: QuerySet[Token]) -> None:
    """Revoke tokens, with the tokens and links that they made and their waiting jobs.

    It checks no role.
    """
    family: dict[int, Token] = {}
    generation = list(chosen)
    while generation:
        family |= {token.pk: token for token in generation}
        generation = list(Token.objects.filter(parent__in=generation))
    unstarted_jobs.cancel(
        by, unstarted_jobs.jobs().filter(token__in=family), "the token that started it was revoked"
    )
    for token in family.values():
        kinds: Any = Invitation, PasswordReset, StatusLink
        links = [str(link) for kind in kinds for link in kind.objects.filter(token=token)]
        before = _described(token) | ({"links": links} if links else {})
        audit.record(by, "token.revoke", token, before=before)
    Token.objects.filter(pk__in=family).delete()


def holder_of(secret: str) -> User | None:
    now = timezone.now()
    current = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), user__is_active=True)
    token = current.select_related("user").filter(digest=digest(secret)).first()
    if token is None:
        return None
    if token.expires_at and (token.used_at is None or now - token.used_at > USE_NOTED_EVERY):
        with suppress(DatabaseError):  # reading must work on a full disk
            Token.objects.filter(pk=token.pk).update(used_at=now)
    return token.as_caller()


def _described(token: Token) -> dict[str, object]:
    return {
        "owner": token.user.username,
        "role": token.role,
        "cluster": token.cluster and token.cluster.name,
        "expires_at": token.expires_at and token.expires_at.isoformat(timespec="seconds"),
    }
