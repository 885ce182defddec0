"""Links that carry a role to whoever opens them, once."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Invitation, Membership, Token, digest
from cluster.results import Problem
from tasks import pubsub
from web.team import tokens, words

LIFE = timedelta(days=7)


def visible_to(user: access.Person) -> QuerySet[Invitation]:
    """Returns those that still work, and that this person could have made."""
    rows = working().select_related("created_by").prefetch_related("clusters")
    if access.may(user, "admin"):
        return rows
    others = Cluster.objects.exclude(pk__in=access.clusters_of(user, "admin"))
    return rows.filter(admin=False).exclude(clusters=None).exclude(clusters__in=others)


def create(
    user: access.Person, admin: bool, role: str, clusters: Sequence[Cluster], note: str = ""
) -> tuple[Invitation, str]:
    _require_leave(user, admin, clusters)
    assert isinstance(user, User)
    return issue(user, admin, role, clusters, note)


@transaction.atomic
def issue(
    user: User | None, admin: bool, role: str, clusters: Sequence[Cluster], note: str = ""
) -> tuple[Invitation, str]:
    """Asks nobody's leave: whoever can read the data folder owns the panel. The secret makes /join/SECRET."""
    Invitation.objects.filter(expires_at__lte=timezone.now()).delete()
    secret = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(
        digest=digest(secret),
        admin=admin,
        role="admin" if admin else words.role(role),
        note=words.label(note),
        created_by=user,
        token=Token.in_use_by(user),
        expires_at=tokens.expiry(user, LIFE),
    )
    invitation.clusters.set([] if admin else clusters)
    _record(user or audit.COMMAND_LINE, "invitation.create", invitation, "after")
    transaction.on_commit(pubsub.publish)
    return invitation, secret


@transaction.atomic
def revoke(user: access.Person, invitation: Invitation) -> None:
    _require_leave(user, invitation.admin, list(invitation.clusters.all()))
    remove(user, invitation)


def remove(by: access.Person | str, invitation: Invitation) -> None:
    """Asks for no role."""
    _record(by, "invitation.revoke", invitation, "before")
    invitation.delete()
    transaction.on_commit(pubsub.publish)


def find(secret: str) -> Invitation | None:
    return with_digest(digest(secret))


def with_digest(hashed: str) -> Invitation | None:
    return working().filter(digest=hashed).first()


def working() -> QuerySet[Invitation]:
    """Returns those that have not expired, and that their maker could still make today."""
    offered = Invitation.clusters.through.objects.filter(invitation=OuterRef("pk"))
    held = Membership.objects.filter(
        user=OuterRef("invitation__created_by"), cluster=OuterRef("cluster"), role="admin"
    )
    as_clusters_admin = Q(Exists(offered), ~Exists(offered.exclude(Exists(held))), admin=False)
    allowed = Q(Q(created_by__is_superuser=True) | as_clusters_admin, created_by__is_active=True)
    return Invitation.objects.filter(Q(created_by=None) | allowed, expires_at__gt=timezone.now())


@transaction.atomic
def redeem(invitation: Invitation | None, user: User) -> None:
    """Uses it up. It lowers no role that the person holds already."""
    clusters = list(invitation.clusters.all()) if invitation else []
    if not invitation or not Invitation.objects.filter(pk=invitation.pk).delete()[1].get(
        Invitation._meta.label
    ):
        fix = "Ask an admin for a new one, or run `patchbay invite` on the panel's machine."
        raise Problem("account.invitation", "This link has been used, or has expired.", fix)
    if invitation.admin:
        user.is_superuser = True
        user.save(update_fields=["is_superuser"])
    audit.record(user, "invitation.accept", invitation, after={"panel_admin": user.is_superuser})
    for cluster in clusters:
        held = user.memberships.filter(cluster=cluster).values_list("role", flat=True).first()
        if not access.covers(held, invitation.role):
            Membership.objects.update_or_create(
                user=user, cluster=cluster, defaults={"role": invitation.role}
            )
            audit.record(
                user,
                "role.set",
                user,
                cluster,
                before={"role": held},
                after={"role": invitation.role},
            )
    transaction.on_commit(pubsub.publish)


def _require_leave(user: access.Person, admin: bool, clusters: Sequence[Cluster]) -> None:
    for cluster in clusters:
        access.require(user, "admin", cluster)
    if admin or not clusters:
        access.require(user, "admin")


def _record(user: access.Person | str, action: str, invitation: Invitation, side: str) -> None:
    """An entry for each cluster, so that none names another."""
    values = {"role": invitation.role, "panel_admin": invitation.admin, "note": invitation.note}
    clusters: list[Cluster | None] = list(invitation.clusters.all())
    before, after = (values, None) if side == "before" else (None, values)
    for cluster in clusters or [None]:
        audit.record(user, action, invitation, cluster, before=before, after=after)
