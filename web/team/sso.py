"""Single sign-on by OpenID Connect. The provider only proves who somebody is: accounts still come from invitations."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from cluster import access, audit
from cluster.models.team import Identity, Invitation
from cluster.results import Problem
from web.team import accounts, invitations, links, tokens

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
Claims = dict[str, Any]


def name() -> str:
    """What the button calls it. Empty while it is off."""
    return settings.OIDC_NAME if settings.OIDC_ISSUER and settings.OIDC_CLIENT_ID else ""


def begin(request: HttpRequest) -> HttpResponse:
    with _provider() as provider:
        return cast(
            HttpResponse,
            provider.authorize_redirect(request, links.absolute(request, "sso-return")),
        )


def finish(request: HttpRequest) -> Claims:
    """Authlib checks the state, and the ID token's signature, issuer, audience, expiry and nonce."""
    with _provider() as provider:
        claims = provider.authorize_access_token(request).get("userinfo") or {}
    subject = claims.get("sub")
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise Problem(
            "sso.refused",
            "The provider sent no ID token that names you.",
            "Allow the scope openid there.",
        )
    return dict(claims)


@transaction.atomic
def account_for(claims: Claims, invitation: Invitation | None) -> User:
    identity = Identity.objects.filter(**_key(claims)).first()
    if identity and not identity.user.is_active:
        raise Problem(
            "account.inactive", "This account is deactivated.", "Ask an admin of this panel."
        )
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
        raise Problem(
            "sso.taken",
            "That sign-on is connected to another account here.",
            "Disconnect it there first.",
        )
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
    """A name that matches an existing account's proves nothing, so it gets a number."""
    given = str(claims.get("preferred_username") or claims.get("email") or claims.get("name") or "")
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(given)).strip("-")[:140] or "user"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(one for one in names if not accounts.named(one))


@contextmanager
def _provider() -> Iterator[Any]:
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    if not name():
        raise Problem(
            "sso.off", "Single sign-on is not set up on this panel.", "Log in with your password."
        )
    issuer = settings.OIDC_ISSUER.rstrip("/")
    try:
        yield _client(issuer, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET)
    except (AuthlibBaseError, JoseError) as error:
        if error.error == "mismatching_issuer":
            summary = f"The provider at {issuer} calls itself by another name."
            raise Problem(
                "sso.issuer", summary, "Set PATCHBAY_OIDC_ISSUER to its `issuer`, exactly."
            ) from None
        summary = f"The sign-on was not accepted ({str(error.error)[:80]})."
        raise Problem(
            "sso.refused", summary, "Start again, or log in with your password."
        ) from None
    except (OSError, ValueError, RuntimeError) as error:
        logger.warning("single sign-on at %s failed: %s", issuer, error)
        summary = f"{issuer} does not answer as an OpenID provider."
        raise Problem(
            "sso.provider", summary, "Log in with your password. The panel's output has the cause."
        ) from None


@cache
def _client(issuer: str, client_id: str, client_secret: str) -> Any:
    from authlib.integrations.django_client import OAuth

    return OAuth().register(
        "sso",
        client_id=client_id,
        client_secret=client_secret or None,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
