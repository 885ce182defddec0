"""Tells open sockets whether anybody's rights may have changed, so that each need not ask every second."""

import time

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.models.team import Membership, Token
from web.core.readers import read

SHARED_SECONDS = 0.5

_read_at = float("-inf")
_version: int | None = None


async def version() -> int | None:
    """The first to ask after a while reads it again. The others are not kept waiting, and learn of it next time."""
    global _read_at, _version
    if time.monotonic() - _read_at >= SHARED_SECONDS:
        _read_at = time.monotonic()
        _version = await read(digest)
    return _version


def digest() -> int:
    """Differs after any change to a login, a token, an account or a role, and once a login or a token has expired."""
    now = timezone.now()
    tables = (
        Session.objects.filter(expire_date__gt=now).values_list(),
        Token.objects.exclude(expires_at__lte=now).values_list("digest", "user", "role", "cluster"),
        User.objects.values_list("pk", "password", "is_active", "is_superuser"),
        Membership.objects.values_list(),
        Cluster.objects.values_list("pk"),
    )
    return hash(tuple(map(frozenset, tables)))
