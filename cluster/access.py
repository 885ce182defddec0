"""Decides who may do what. No other module does.

A role is held on a cluster, and the panel's admins hold every role on all of them. With no cluster
named, `viewer` is any account, `user` and `operator` are those roles on some cluster, and `admin`
is an admin of the panel.
"""

from typing import Any, Literal, cast, get_args

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import QuerySet
from django.http import Http404

from cluster.models.nodes import Cluster
from cluster.models.team import Membership, Token
from cluster.results import Problem

Role = Literal["viewer", "user", "operator", "admin"]
Person = User | AnonymousUser

ROLES: tuple[Role, ...] = get_args(Role)


class Forbidden(Problem):
    http_status = 403


class Hidden(Http404):
    """Answers an outsider as if the cluster, and all that belongs to it, did not exist."""


def token_of(user: Person) -> Token | None:
    """Return the API token that the user is calling with. Its scope limits every check below."""
    return Token.in_use_by(user)


def may(user: Person, role: Role, cluster: Cluster | None = None) -> bool:
    return _holds(user, role, cluster) and _in_scope(token_of(user), role, cluster)


def require(user: Person, role: Role, cluster: Cluster | None = None) -> None:
    if may(user, role, cluster):
        return
    if cluster and user.is_active and not may(user, "viewer", cluster):
        raise Hidden
    if _holds(user, role, cluster):
        summary = f"This is beyond the scope of the token “{token_of(user)}”."
        scope = f"{cluster} or any cluster" if cluster else "any cluster"
        raise Forbidden("access.scope", summary, f"Use one with the {role} role, for {scope}.")
    if cluster:
        raise Forbidden(
            "access", f"This needs the {role} role on {cluster}.", f"Ask an admin of {cluster}."
        )
    needed = "the admin role on the whole panel" if role == "admin" else f"the {role} role"
    raise Forbidden("access", f"This needs {needed}.", "Ask an admin of this panel.")


def role_on(user: Person, cluster: Cluster) -> Role | None:
    return next((role for role in reversed(ROLES) if may(user, role, cluster)), None)


def clusters_of(user: Person, role: Role = "viewer") -> QuerySet[Cluster]:
    token = token_of(user)
    if not user.is_active or (token and not covers(token.role, role)):
        return Cluster.objects.none()
    clusters = Cluster.objects.all()
    if token and token.cluster_id:
        clusters = clusters.filter(pk=token.cluster_id)
    if user.is_superuser:
        return clusters
    return clusters.filter(pk__in=[pk for pk, held in _roles(user).items() if covers(held, role)])


def covers(held: str | None, wanted: str) -> bool:
    return held in ROLES[ROLES.index(cast(Role, wanted)) :]


def _holds(user: Person, role: Role, cluster: Cluster | None) -> bool:
    if not user.is_active or user.is_superuser:
        return user.is_active
    if cluster:
        return covers(_roles(user).get(cluster.pk), role)
    if role in ("user", "operator"):
        return any(covers(held, role) for held in _roles(user).values())
    return role == "viewer"


def _in_scope(token: Token | None, role: Role, cluster: Cluster | None) -> bool:
    """Say whether the token allows it.

    A token for one cluster may read what the whole panel shares, such as recipes, but not edit it.
    """
    if token is None:
        return True
    if not covers(token.role, role):
        return False
    if token.cluster_id is None:
        return True
    return cluster.pk == token.cluster_id if cluster else role == "viewer"


def _roles(user: Person) -> dict[int, str]:
    """Return the user's role by cluster id. It is cached on the user, so for one request."""
    if not hasattr(user, "_roles"):
        memberships = Membership.objects.filter(user=user.pk)
        cast(Any, user)._roles = dict(memberships.values_list("cluster", "role"))
    return cast(dict[int, str], cast(Any, user)._roles)
