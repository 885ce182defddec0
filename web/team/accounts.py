"""Accounts: making one, finding one, and its password."""

import secrets
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from cluster import audit, home
from cluster.models import Cluster, Invitation, Token
from cluster.models.people import PasswordReset, digest
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks.sharing import claims
from web.team import invitations, throttle

LOCAL_USER = claims.COMMAND_LINE  # no person can take it, since a user name holds no space
MAX_PASSWORD = 1024
BACKEND = "django.contrib.auth.backends.ModelBackend"


def people() -> QuerySet[User]:
    return User.objects.exclude(username=LOCAL_USER)


def invite(admin: bool, role: str = "operator", clusters: Sequence[str] = ()) -> str:
    """For the panel's own machine. With no cluster named, the role is for all that there are today."""
    known = {cluster.name.lower(): cluster for cluster in Cluster.objects.all()}
    if unknown := [name for name in clusters if name.lower() not in known]:
        fix = f"Choose from {listed(known.values())}." if known else "Create it with `patchbay add`."
        raise Problem("cluster.missing", f"There is no cluster named “{unknown[0]}”.", fix)
    return invitations.issue(None, admin, role, [known[name.lower()] for name in clusters or known])[1]


def join(secret: str, username: str, password: str) -> User:
    """A refusal leaves the link good for another try."""
    return admit(invitations.find(secret), username, password)


def admit(invitation: Invitation | None, username: str, password: str | None) -> User:
    """An account without a password is for single sign-on."""
    user = User(username=User.normalize_username(tidy(username).strip()))
    taken = Problem("account.username", f"The name “{user.username}” is taken.", "Choose another.")
    try:
        user.clean_fields(exclude=["password"])
        if not user.username.strip("."):  # an address could not name it
            raise ValidationError("dots")
    except ValidationError:
        summary = "A user name has 1 to 150 letters, digits and @ . + - _ signs."
        raise Problem("account.username", summary, "Choose another.") from None
    if password is None:
        user.set_unusable_password()
    else:
        set_password(user, password)
    try:
        with transaction.atomic():
            if invitation and User.objects.filter(username__iexact=user.username).exists():
                raise taken
            first = not people().exists()
            user.save()
            invitations.redeem(invitation, user)
            if first and user.is_superuser:  # every start until now has printed one
                Invitation.objects.filter(admin=True).delete()
    except IntegrityError:
        raise taken from None
    return user


def named(username: str) -> User | None:
    name = User.normalize_username(tidy(username).strip())
    return people().filter(username__iexact=name).first() if name.isprintable() else None


def person(username: str) -> User:
    """For the panel's own machine: its refusal names everybody."""
    if user := named(username):
        return user
    names = listed(people().order_by("username"))
    fix = f"Choose from {names}." if names else "Create one with `patchbay invite --admin`."
    raise Problem("account.username", f"There is no account named “{username}”.", fix)


@transaction.atomic
def reset_password(user: User, password: str, by: User | str = LOCAL_USER, action: str = "password.reset") -> None:
    """Also logs the person out everywhere, since a session is tied to the password."""
    set_password(user, password)
    user.save(update_fields=["password"])
    PasswordReset.objects.filter(user=user).delete()
    throttle.unlock(user)
    audit.record(by, action, user)


def set_password(user: User, password: str) -> None:
    if len(password) > MAX_PASSWORD or "\0" in password:
        summary = f"A password is text of at most {MAX_PASSWORD} characters."
        raise Problem("account.password", summary, "Choose another.")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Problem("account.password", " ".join(error.messages), "Choose another.") from None
    user.set_password(password)


@transaction.atomic
def admit_local_token() -> None:
    """Makes the token in the data folder an admin's, and revokes any that was there before."""
    secret = home.secret_file(home.TOKEN_FILE, lambda: secrets.token_urlsafe(32)).strip()
    user = User.objects.filter(username=LOCAL_USER).first() or User.objects.create_superuser(LOCAL_USER)
    Token.objects.update_or_create(user=user, expires_at=None, defaults={"name": "local", "digest": digest(secret)})
