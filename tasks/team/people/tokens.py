"""Makes, checks and revokes API tokens, and the personal keys that reach only the gateway.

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
from tasks.team.people import inputs, key_limits

PREFIX = "pbt_"  # so that a scanner can recognise one that has leaked
DEFAULT_DAYS, MAX_DAYS = 90, 730
MAX_TOKENS = 50  # a person
USE_NOTED_EVERY = timedelta(minutes=5)
LINKS: Any = (Invitation, PasswordReset, StatusLink)  # what a token can make, besides tokens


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


def own_keys(user: access.Person) -> QuerySet[Token]:
    return visible_to(user).filter(user=user.pk, inference=True)


def expiry(user: access.Person | None, life: timedelta) -> datetime:
    """Return when something that is made now expires: never later than the token that makes it."""
    token = Token.in_use_by(user)
    end = timezone.now() + life
    return min(end, token.expires_at) if token and token.expires_at else end


def create(
    user: access.Person,
    name: str,
    role: str | None,
    cluster: Cluster | None,
    days: int,
    inference: bool = False,
) -> tuple[Token, str]:
    """Make a token, or with `inference` a personal key. Return it with its secret."""
    owner = require_own_account(user)
    least: access.Role = "user" if inference else "viewer"
    access.require(user, least, cluster)
    role = inputs.role(role or least)
    if inference and role != least:
        summary = "A personal key reaches only the gateway, so it takes no other role than user."
        raise Problem("token.role", summary, "Leave the role out.")
    name = inputs.label(name)
    if not name:
        summary = "A token needs a name."
        example = "laptop" if inference else "prometheus"
        fix = f"Name it after what will use it, such as {example}."
        raise Problem("token.name", summary, fix)
    if not 1 <= days <= MAX_DAYS:
        summary = f"A token lasts from 1 to {MAX_DAYS} days."
        raise Problem("token.days", summary, "Choose a number in that range.")
    if owner.tokens.count() >= MAX_TOKENS:
        summary = f"A person holds at most {MAX_TOKENS} tokens."
        raise Problem("token.count", summary, "Revoke one first.")
    secret = PREFIX + secrets.token_urlsafe(32)
    token = Token(
        user=owner,
        name=name,
        digest=digest(secret),
        role=role,
        inference=inference,
        cluster=cluster,
        parent=access.token_of(user),
        created_at=timezone.now(),
        expires_at=expiry(user, timedelta(days=days)),
    )
    with transaction.atomic():
        old = key_limits.predecessor_of(token)
        if old:
            token.pk = old.pk
            token.max_requests, token.daily_tokens = old.max_requests, old.daily_tokens
        token.save()
        audit.record(user, "token.create", token, after=_described(token))
    return token, secret


def revoke(user: access.Person, token: Token) -> None:
    if token.user_id != require_own_account(user).pk:
        access.require(user, "admin")
    destroy(user, Token.objects.filter(pk=token.pk))


@transaction.atomic
def destroy(by: access.Person | str, chosen: QuerySet[Token]) -> None:
    """Revoke tokens, with the tokens and links that they made and their waiting jobs.

    It checks no role. A token that has a limit stays in the list, expired, to hand the limit on.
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
        links = [str(link) for kind in LINKS for link in kind.objects.filter(token=token)]
        before = _described(token) | ({"links": links} if links else {})
        audit.record(by, "token.revoke", token, before=before)
        if token.binds_owner:
            _end_but_keep(token)
    ended = [pk for pk, token in family.items() if not token.binds_owner]
    Token.objects.filter(pk__in=ended).delete()


def _end_but_keep(token: Token) -> None:
    for kind in LINKS:
        kind.objects.filter(token=token).delete()
    token.digest = digest(secrets.token_urlsafe(32))
    token.expires_at = timezone.now()
    token.parent = token.cluster = None  # or deleting either would delete it
    token.save()


def holder_of(secret: str) -> User | None:
    """Return whose API token this is. A personal key is nobody's login."""
    now = timezone.now()
    token = _working(secret).filter(inference=False).select_related("user").first()
    if token is None:
        return None
    if token.expires_at and (token.used_at is None or now - token.used_at > USE_NOTED_EVERY):
        with suppress(DatabaseError):  # reading must work on a full disk
            Token.objects.filter(pk=token.pk).update(used_at=now)
    return token.as_caller()


def is_personal_key(secret: str) -> bool:
    return _working(secret).filter(inference=True).exists()


def _working(secret: str) -> QuerySet[Token]:
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return Token.objects.filter(unexpired, user__is_active=True, digest=digest(secret))


def _described(token: Token) -> dict[str, object]:
    at_gateway = {"inference": token.inference, **key_limits.limits_of(token)}
    return {
        "owner": token.user.username,
        "role": token.role,
        "cluster": token.cluster and token.cluster.name,
        "expires_at": token.expires_at and token.expires_at.isoformat(timespec="seconds"),
        **{name: value for name, value in at_gateway.items() if value},
    }
