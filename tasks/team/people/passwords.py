"""Changes a password, and makes the link with which an admin lets somebody choose a new one."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from cluster import access, audit
from cluster.models.team import PasswordReset, digest
from cluster.results import Problem
from tasks.team.people import accounts, tokens

RESET_LIFE = timedelta(hours=24)


@transaction.atomic
def change(user: User, password: str, revoke: bool) -> None:
    """Change one's own password. `revoke` also ends one's tokens and links."""
    accounts.change_password(user, password, user, "password.change")
    if revoke:
        accounts.revoke_all_but_password(user, user)


@transaction.atomic
def offer_reset(user: access.Person, person: User) -> str:
    """Return the secret of /reset/SECRET. The old password works until the link is used."""
    access.require(user, "admin")
    if not person.is_active:
        summary = f"{person} is deactivated."
        raise Problem("account.inactive", summary, "Reactivate the account first.")
    secret = secrets.token_urlsafe(24)
    values = {
        "digest": digest(secret),
        "expires_at": tokens.expiry(user, RESET_LIFE),
        "created_by": user,
        "token": access.token_of(user),
    }
    PasswordReset.objects.update_or_create(user=person, defaults=values)
    audit.record(user, "password.offer_reset", person)
    return secret


@transaction.atomic
def revoke_access(user: access.Person, person: User) -> str:
    """End the person's password, sessions, tokens and links. Return a reset link's secret."""
    access.require(user, "admin")
    if person.pk == user.pk:  # they would be logged out before they could copy the link
        fix = "Change your password instead, and choose to revoke your tokens and links with it."
        raise Problem("account.self", "This would lock you out of your own account.", fix)
    person.set_unusable_password()
    person.save(update_fields=["password"])
    audit.record(user, "person.revoke_access", person)
    accounts.revoke_all_but_password(person, user)
    return offer_reset(user, person)


def resettable(secret: str) -> User | None:
    """Return whose password a link resets. It stops working when its maker is no longer admin."""
    offers = PasswordReset.objects.filter(created_by__is_superuser=True, created_by__is_active=True)
    current = offers.filter(expires_at__gt=timezone.now(), user__is_active=True)
    offer = current.filter(digest=digest(secret)).first()
    return offer.user if offer else None


@transaction.atomic
def take_reset(secret: str, password: str) -> User:
    person = resettable(secret)
    if not person or not PasswordReset.objects.filter(digest=digest(secret)).delete()[0]:
        summary = "This link has been used, or has expired."
        raise Problem("account.reset", summary, "Ask an admin for a new one.")
    accounts.reset_password(person, password, person)
    return person
