"""Connects accounts to single sign-on.

The provider only proves who somebody is. Accounts still come from invitations.
"""

import re
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from cluster import access, audit
from cluster.models.team import Identity, Invitation
from cluster.results import Problem
from tasks.team.people import accounts, invitations, tokens

Claims = dict[str, Any]


def name() -> str:
    """Return what the button calls it, or nothing while it is off."""
    return settings.OIDC_NAME if settings.OIDC_ISSUER and settings.OIDC_CLIENT_ID else ""


@transaction.atomic
def account_for(claims: Claims, invitation: Invitation | None) -> User:
    identity = Identity.objects.filter(**_key(claims)).first()
    if identity and not identity.user.is_active:
        summary = "This account is deactivated."
        raise Problem("account.inactive", summary, "Ask an admin of this panel.")
    if identity:
        if invitation:
            invitations.redeem(invitation, identity.user)
        return identity.user
    if not invitation:
        fix = (
            "Ask an admin for an invitation link, or log in with your password and connect it under"
            " Account."
        )
        raise Problem("sso.unknown", "No account here is connected to that sign-on.", fix)
    user = accounts.admit(invitation, _free_name(claims), None)
    connect(user, claims)
    return user


@transaction.atomic
def connect(user: User, claims: Claims) -> None:
    identity, made = Identity.objects.get_or_create(**_key(claims), defaults={"user": user})
    if identity.user != user:
        summary = "That sign-on is connected to another account here."
        raise Problem("sso.taken", summary, "Disconnect it there first.")
    if made:
        audit.record(user, "sso.connect", user, after=_key(claims))


@transaction.atomic
def disconnect(user: access.Person) -> None:
    owner = tokens.require_own_account(user)
    if not owner.has_usable_password():
        raise Problem("sso.only", "Without it you could not log in.", "Set a password first.")
    if owner.identities.all().delete()[0]:
        audit.record(user, "sso.disconnect", owner)


def _key(claims: Claims) -> dict[str, str]:
    return {"issuer": settings.OIDC_ISSUER.rstrip("/"), "subject": claims["sub"]}


def _free_name(claims: Claims) -> str:
    """Return a user name. One that is taken gets a number, since the match proves nothing."""
    given = str(claims.get("preferred_username") or claims.get("email") or claims.get("name") or "")
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(given)).strip("-")[:140] or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not accounts.named(name))
