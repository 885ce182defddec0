"""Hashes everybody's logins, tokens and roles, so that open sockets notice a change cheaply."""

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone

from cluster.models.nodes import Cluster
from cluster.models.team import Membership, Token


def digest() -> int:
    """Return a number that differs after any change to a login, token, account or role.

    It also differs once a login or a token has expired.
    """
    now = timezone.now()
    tables = (
        Session.objects.filter(expire_date__gt=now).values_list(),
        Token.objects.exclude(expires_at__lte=now).values_list("digest", "user", "role", "cluster"),
        User.objects.values_list("pk", "password", "is_active", "is_superuser"),
        Membership.objects.values_list(),
        Cluster.objects.values_list("pk"),
    )
    return hash(tuple(map(frozenset, tables)))
