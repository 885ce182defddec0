"""Makes and redeems invitations: links that give a role, once, to whoever opens them."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Invitation, Membership, Token, digest
from cluster.results import Problem
from tasks.team.people import inputs, tokens

LIFE = timedelta(days=7)


def visible_to(user: access.Person) -> QuerySet[Invitation]:
    """Return the invitations that still work, and that this person could have made."""
    rows = working().select_related("created_by").prefetch_related("clusters")
    if access.may(user, "admin"):
        return rows
    others = Cluster.objects.exclude(pk__in=access.clusters_of(user, "admin"))
    return rows.filter(admin=False).exclude(clusters=None).exclude(clusters__in=others)


def of_cluster(user: access.Person, cluster: Cluster) -> QuerySet[Invitation]:
    return visible_to(user).filter(clusters=cluster)


def create(
    user: access.Person, admin: bool, role: str, clusters: Sequence[Cluster], note: str = ""
) -> tuple[Invitation, str]:
    _require_admin(user, admin, clusters)
    assert isinstance(user, User)
    return issue(user, admin, role, clusters, note)


@transaction.atomic
def issue(
    user: User | None, admin: bool, role: str, clusters: Sequence[Cluster], note: str = ""
) -> tuple[Invitation, str]:
    """Make an invitation without checking any role. Its secret makes /join/SECRET.

    The command line calls this, since whoever can read the data folder owns the panel.
    """
    Invitation.objects.filter(expires_at__lte=timezone.now()).delete()
    secret = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(
        digest=digest(secret),
        admin=admin,
        role="admin" if admin else inputs.role(role),
        note=inputs.label(note),
        created_by=user,
        token=Token.in_use_by(user),
        expires_at=tokens.expiry(user, LIFE),
    )
    invitation.clusters.set([] if admin else clusters)
    _record(user or audit.COMMAND_LINE, "invitation.create", invitation, "after")
    return invitation, secret


@transaction.atomic
def revoke(user: access.Person, invitation: Invitation) -> None:
    _require_admin(user, invitation.admin, list(invitation.clusters.all()))
    remove(user, invitation)


def remove(by: access.Person | str, invitation: Invitation) -> None:
    """Delete an invitation, without checking any role."""
    _record(by, "invitation.revoke", invitation, "before")
    invitation.delete()


def find(secret: str) -> Invitation | None:
    return with_digest(digest(secret))


def with_digest(hashed: str) -> Invitation | None:
    return working().filter(digest=hashed).first()


def working() -> QuerySet[Invitation]:
    """Return the invitations that have not expired, and that their maker could still make."""
    offered = Invitation.clusters.through.objects.filter(invitation=OuterRef("pk"))
    held = Membership.objects.filter(
        user=OuterRef("invitation__created_by"), cluster=OuterRef("cluster"), role="admin"
    )
    as_clusters_admin = Q(Exists(offered), ~Exists(offered.exclude(Exists(held))), admin=False)
    allowed = Q(Q(created_by__is_superuser=True) | as_clusters_admin, created_by__is_active=True)
    return Invitation.objects.filter(Q(created_by=None) | allowed, expires_at__gt=timezone.now())


@transaction.atomic
def redeem(invitation: Invitation | None, user: User) -> None:
    """Use up the invitation, and give its roles. It lowers no role that the person holds."""
    clusters = list(invitation.clusters.all()) if invitation else []
    if not (invitation and _use_up(invitation)):
        fix = "Ask an admin for a new one, or run `patchbay invite` on the panel's machine."
        raise Problem("account.invitation", "This link has been used, or has expired.", fix)
    if invitation.admin:
        user.is_superuser = True
        user.save(update_fields=["is_superuser"])
    audit.record(user, "invitation.accept", invitation, after={"panel_admin": user.is_superuser})
    offered = {"role": invitation.role}
    for cluster in clusters:
        held = user.memberships.filter(cluster=cluster).values_list("role", flat=True).first()
        if not access.covers(held, invitation.role):
            user.memberships.update_or_create(cluster=cluster, defaults=offered)
            audit.record(user, "role.set", user, cluster, before={"role": held}, after=offered)


def _use_up(invitation: Invitation) -> bool:
    """Delete the invitation. Return False if another request has done so first."""
    _, counts = Invitation.objects.filter(pk=invitation.pk).delete()
    return bool(counts.get(Invitation._meta.label))


def _require_admin(user: access.Person, admin: bool, clusters: Sequence[Cluster]) -> None:
    for cluster in clusters:
        access.require(user, "admin", cluster)
    if admin or not clusters:
        access.require(user, "admin")


def _record(user: access.Person | str, action: str, invitation: Invitation, side: str) -> None:
    """Write an audit entry for each cluster, so that none names another."""
    values: Any = {
        "role": invitation.role,
        "panel_admin": invitation.admin,
        "note": invitation.note,
    }
    clusters: list[Cluster | None] = list(invitation.clusters.all())
    for cluster in clusters or [None]:
        audit.record(user, action, invitation, cluster, **{side: values})
