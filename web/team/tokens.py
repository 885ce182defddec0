"""API tokens. Each is shown once, expires, and never does more than its owner may do at that moment."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models import Cluster, Token
from cluster.models.people import digest
from cluster.results import Problem
from tasks import bell
from web.team import words

PREFIX = "pbt_"  # so that a scanner can recognise one that has leaked
DEFAULT_DAYS, MAX_DAYS = 90, 730
MAX_TOKENS = 50  # a person
USE_NOTED_EVERY = timedelta(minutes=5)


def require_own_account(user: access.Person) -> User:
    """A narrow token must not make itself a wider one, or touch the account behind it."""
    access.require(user, "viewer")
    assert isinstance(user, User)
    if not is_unscoped(user):
        summary = f"The token “{access.token_of(user)}” is limited, so it cannot manage its owner's account."
        raise access.Forbidden("access.scope", summary, "Use the panel's pages, or a token with no limits.")
    return user


def is_unscoped(user: access.Person) -> bool:
    token = access.token_of(user)
    return token is None or (token.role == "admin" and token.cluster_id is None)


def visible_to(user: access.Person) -> QuerySet[Token]:
    """One's own, and for an admin of the panel everybody's."""
    owner = require_own_account(user)
    rows = Token.objects.filter(expires_at__isnull=False).select_related("user", "cluster")
    return rows if access.may(user, "admin") else rows.filter(user=owner)


def create(user: access.Person, name: str, role: str, cluster: Cluster | None, days: int) -> tuple[Token, str]:
    owner, parent = require_own_account(user), access.token_of(user)
    access.require(user, "viewer", cluster)
    if not (name := words.label(name)):
        raise Problem("token.name", "A token needs a name.", "Name it after what will use it, such as prometheus.")
    if not 1 <= days <= MAX_DAYS:
        raise Problem("token.days", f"A token lasts from 1 to {MAX_DAYS} days.", "Choose a number in that range.")
    if owner.tokens.count() >= MAX_TOKENS:
        raise Problem("token.count", f"A person holds at most {MAX_TOKENS} tokens.", "Revoke one first.")
    expires_at = timezone.now() + timedelta(days=days)
    if parent and parent.expires_at:
        expires_at = min(expires_at, parent.expires_at)
    secret = PREFIX + secrets.token_urlsafe(32)
    with transaction.atomic():
        token = owner.tokens.create(
            name=name,
            digest=digest(secret),
            role=words.role(role),
            cluster=cluster,
            parent=parent,
            expires_at=expires_at,
        )
        audit.record(user, "token.create", token, after=_described(token))
    bell.ring()
    return token, secret


def revoke(user: access.Person, token: Token) -> None:
    """Tokens that were made with it go too."""
    if token.user_id != require_own_account(user).pk:
        access.require(user, "admin")
    with transaction.atomic():
        audit.record(user, "token.revoke", token, before=_described(token))
        token.delete()
    bell.ring()


def holder_of(secret: str) -> User | None:
    now = timezone.now()
    current = Token.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now), user__is_active=True)
    token = current.select_related("user").filter(digest=digest(secret)).first()
    if token is None:
        return None
    if token.expires_at and (token.used_at is None or now - token.used_at > USE_NOTED_EVERY):
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return access.through(token)


def _described(token: Token) -> dict[str, object]:
    return {
        "owner": token.user.username,
        "role": token.role,
        "cluster": token.cluster and token.cluster.name,
        "expires_at": token.expires_at and token.expires_at.isoformat(timespec="seconds"),
    }
