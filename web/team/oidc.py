"""Talks to the OpenID Connect provider for single sign-on, through Authlib."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from cluster.results import Problem
from tasks.team.people import sso
from web.team import links

logger = logging.getLogger(__name__)


TIMEOUT_SECONDS = 10


def begin(request: HttpRequest) -> HttpResponse:
    """Send the browser to the provider."""
    with _provider() as provider:
        way_back = links.absolute(request, "sso-return")
        return cast(HttpResponse, provider.authorize_redirect(request, way_back))


def finish(request: HttpRequest) -> sso.Claims:
    """Return who the provider says that the visitor is.

    Authlib checks the state, and the ID token's signature, issuer, audience, expiry and nonce.
    """
    with _provider() as provider:
        claims = provider.authorize_access_token(request).get("userinfo") or {}
    subject = claims.get("sub")
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        summary = "The provider sent no ID token that names you."
        raise Problem("sso.refused", summary, "Allow the scope openid there.")
    return dict(claims)


@contextmanager
def _provider() -> Iterator[Any]:
    """Yield Authlib's client, and turn its errors into a `Problem`."""
    from authlib.common.errors import AuthlibBaseError
    from joserfc.errors import JoseError

    if not sso.name():
        summary = "Single sign-on is not set up on this panel."
        raise Problem("sso.off", summary, "Log in with your password.")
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
