"""Changing one's own password, and the link with which an admin lets somebody choose a new one."""

import secrets
from datetime import timedelta

from django.contrib import auth
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from cluster import access, audit
from cluster.models.team import PasswordReset, digest
from cluster.results import Problem
from web.team import accounts, logins, throttle, tokens

RESET_LIFE = timedelta(hours=24)


def change(request: HttpRequest, old: str, new: str, revoke: bool = False) -> None:
    """Guessing the old one is throttled like a login. Other browsers are logged out, and this one is not.

    `revoke` also ends the person's tokens and links.
    """
    user = tokens.require_own_account(request.user)
    by_token = access.token_of(user) is not None
    first = not (user.has_usable_password() or by_token)
    if not first and not auth.authenticate(request, username=user.username, password=old):
        logins.record_failure(request, user, "wrong old password, when changing it")
        if throttle.is_locked(request):
            raise throttle.Throttled
        raise Problem("account.password", "The old password is wrong.", "Type it again.")
    with transaction.atomic():
        accounts.change_password(user, new, user, "password.change")
        if revoke:
            accounts.revoke_all_but_password(user, user)
    if not by_token:
        auth.update_session_auth_hash(request, user)


@transaction.atomic
def offer_reset(user: access.Person, person: User) -> str:
    """The secret of /reset/SECRET. The admin never learns the password, and the old one works until then."""
    access.require(user, "admin")
    if not person.is_active:
        raise Problem(
            "account.inactive", f"{person} is deactivated.", "Reactivate the account first."
        )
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
    """Ends the person's password, sessions, tokens and links at once. Returns the secret of their reset link."""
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
    """A link ends with its maker's role."""
    offers = PasswordReset.objects.filter(created_by__is_superuser=True, created_by__is_active=True)
    offer = offers.filter(
        digest=digest(secret), expires_at__gt=timezone.now(), user__is_active=True
    ).first()
    return offer.user if offer else None


@transaction.atomic
def take_reset(secret: str, password: str) -> User:
    person = resettable(secret)
    if not person or not PasswordReset.objects.filter(digest=digest(secret)).delete()[0]:
        raise Problem(
            "account.reset",
            "This link has been used, or has expired.",
            "Ask an admin for a new one.",
        )
    accounts.reset_password(person, password, person)
    return person
