"""Creates and finds accounts, and sets their passwords."""

import secrets
from collections.abc import Sequence

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from cluster import access, audit, home
from cluster.models.nodes import Cluster
from cluster.models.team import Invitation, PasswordReset, Token, digest
from cluster.results import Problem, Result
from cluster.text import listed, tidy
from tasks.team.people import invitations, logins, revoking, tokens

LOCAL_USER = audit.COMMAND_LINE  # no person can take it, since a user name holds no space
MAX_PASSWORD = 1024
EVERY_CLUSTER = "*"


def people() -> QuerySet[User]:
    return User.objects.exclude(username=LOCAL_USER)


def panel_admins() -> QuerySet[User]:
    return people().filter(is_superuser=True, is_active=True).order_by("username")


def invite(admin: bool, role: str = "operator", clusters: Sequence[str] = ()) -> str:
    """Return an invitation's secret, for the command line on the panel's own machine.

    With no cluster named it gives no role, unless the panel has only one cluster.
    """
    known = {cluster.name.lower(): cluster for cluster in Cluster.objects.all()}
    if EVERY_CLUSTER in clusters or (not clusters and len(known) == 1):
        clusters = list(known)
    unknown = [name for name in clusters if name.lower() not in known]
    if unknown:
        fix = (
            f"Choose from {listed(known.values())}." if known else "Create it with `patchbay add`."
        )
        raise Problem("cluster.missing", f"There is no cluster named “{unknown[0]}”.", fix)
    return invitations.issue(None, admin, role, [known[name.lower()] for name in clusters])[1]


def role_given_by(secret: str) -> list[Result]:
    """Return a result that says where an invitation gives its role, or warns that it gives none."""
    invitation = invitations.find(secret)
    if not invitation or invitation.admin or not Cluster.objects.exists():
        return []
    clusters = invitation.clusters.all()
    if clusters:
        summary = f"It makes them {invitation.role} of {listed(clusters)}."
        return [Result("account.role", "info", (), summary)]
    fix = (
        "Give one later with `patchbay people role`, "
        "or make a link with --cluster NAME or --all-clusters."
    )
    return [Result("account.role", "warn", (), "No cluster was named, so it gives no role.", fix)]


def join(secret: str, username: str, password: str) -> User:
    """Create an account from an invitation's secret. After a refusal, the link still works."""
    return admit(invitations.find(secret), username, password)


def admit(invitation: Invitation | None, username: str, password: str | None) -> User:
    """Create an account and use up its invitation. One for single sign-on has no password."""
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
    """Return the account, or raise. The refusal names everybody, so no page may show it."""
    user = named(username)
    if user:
        return user
    names = listed(people().order_by("username"))
    fix = f"Choose from {names}." if names else "Create one with `patchbay invite --admin`."
    raise Problem("account.username", f"There is no account named “{username}”.", fix)


@transaction.atomic
def reset_password(user: User, password: str, by: User | str = LOCAL_USER) -> None:
    """Set a password, and leave it as the only way into the account."""
    change_password(user, password, by, "password.reset")
    revoke_all_but_password(user, by)


def revoke_all_but_password(user: User, by: access.Person | str) -> None:
    """Revoke tokens, links and single sign-on, which an intruder could have connected."""
    revoking.revoke_credentials(by, user)
    if user.identities.all().delete()[0]:
        audit.record(by, "sso.disconnect", user)


@transaction.atomic
def change_password(user: User, password: str, by: User | str, action: str) -> None:
    """Store a new password. That ends the person's sessions, which are tied to the old one."""
    set_password(user, password)
    user.save(update_fields=["password"])
    PasswordReset.objects.filter(user=user).delete()
    logins.unlock(user)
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


def admit_local_token() -> None:
    """Make the token in the data folder an admin's. Revoke any earlier one, and all it made."""
    # The account is stored first: a start takes a token without any account for a lost database.
    user = User.objects.filter(username=LOCAL_USER).first()
    user = user or User.objects.create_superuser(LOCAL_USER)
    secret = home.secret_file(home.TOKEN_FILE, lambda: secrets.token_urlsafe(32)).strip()
    with transaction.atomic():
        tokens.destroy(
            LOCAL_USER, user.tokens.filter(expires_at=None).exclude(digest=digest(secret))
        )
        Token.objects.get_or_create(
            user=user, expires_at=None, defaults={"name": "local", "digest": digest(secret)}
        )
