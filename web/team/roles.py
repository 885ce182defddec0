"""Giving and taking roles, and deactivating people."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Membership
from cluster.results import Problem
from tasks import pubsub
from web.team import accounts, revoking, sessions, words


def visible_to(user: access.Person) -> QuerySet[User]:
    """Oneself, the panel's admins and those with whom one shares a cluster. `shared` holds the roles on those."""
    access.require(user, "viewer")
    shared = Membership.objects.filter(cluster__in=access.clusters_of(user))
    rows = accounts.people()
    if not access.may(user, "admin"):
        rows = rows.filter(
            Q(pk=user.pk) | Q(is_superuser=True) | Q(pk__in=shared.values("user")), is_active=True
        )
    roles = Prefetch(
        "memberships", shared.select_related("cluster").order_by("cluster__name"), to_attr="shared"
    )
    return rows.order_by("username").prefetch_related(roles)


def members(cluster: Cluster) -> QuerySet[Membership]:
    return cluster.memberships.select_related("user").order_by("user__username")


@transaction.atomic
def set_role(user: access.Person, cluster: Cluster, username: str, role: str | None) -> User:
    """None takes the role away. That person's sockets close at their next look, within a second."""
    access.require(user, "admin", cluster)
    person, wanted = accounts.named(username), None if role is None else words.role(role)
    if person is None:
        raise Problem(
            "account.username",
            f"There is no account named “{username[:150]}”.",
            "Invite them instead.",
        )
    rows = cluster.memberships.filter(user=person)
    held = rows.values_list("role", flat=True).first()
    if wanted == held:
        return person
    if wanted:
        cluster.memberships.update_or_create(user=person, defaults={"role": wanted})
    else:
        rows.delete()
    action = "role.set" if wanted else "role.remove"
    audit.record(user, action, person, cluster, before={"role": held}, after={"role": wanted})
    revoking.follow_roles(user, person)
    transaction.on_commit(pubsub.publish)
    return person


@transaction.atomic
def edit(
    user: access.Person, person: User, admin: bool | None = None, active: bool | None = None
) -> None:
    """Nobody is deleted, so that jobs and the audit log keep their names."""
    access.require(user, "admin")
    # The lock keeps two admins from removing each other at once.
    admins = list(
        accounts.people()
        .select_for_update()
        .filter(is_superuser=True, is_active=True)
        .order_by("pk")
    )
    person.refresh_from_db()
    before = {"panel_admin": person.is_superuser, "active": person.is_active}
    if admins == [person] and False in (admin, active):
        raise Problem(
            "account.last_admin",
            f"{person} is the panel's last admin.",
            "Make somebody else one first.",
        )
    person.is_superuser = person.is_superuser if admin is None else admin
    person.is_active = person.is_active if active is None else active
    after = {"panel_admin": person.is_superuser, "active": person.is_active}
    if after == before:
        return
    person.save(update_fields=["is_superuser", "is_active"])
    if not person.is_active:
        sessions.end_all_of(person)
        revoking.revoke_credentials(user, person)
    revoking.follow_roles(user, person)
    verb = (
        "edit"
        if person.is_active == before["active"]
        else "reactivate"
        if person.is_active
        else "deactivate"
    )
    audit.record(user, f"person.{verb}", person, before=before, after=after)
    transaction.on_commit(pubsub.publish)
