"""Gives and takes roles, and deactivates people."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import Membership
from cluster.results import Problem
from tasks.team.people import accounts, inputs, revoking, sessions

Held = dict[int, access.Role | None]  # by cluster id


def held_by(user: access.Person) -> Held:
    clusters = access.clusters_of(user).only("pk")
    return {cluster.pk: access.role_on(user, cluster) for cluster in clusters}


def were_lowered(before: Held, now: Held) -> bool:
    """Return whether a role is lower or gone, on a cluster that still exists."""
    lowered = [pk for pk, role in before.items() if role and not access.covers(now.get(pk), role)]
    return Cluster.objects.filter(pk__in=lowered).exists()


def visible_to(user: access.Person) -> QuerySet[User]:
    """Return the user, the panel's admins, and those who share a cluster with the user.

    Each has `shared`, their roles on those clusters.
    """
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


def without_role(user: access.Person, cluster: Cluster) -> QuerySet[User]:
    """Return the people known to the user who could be given a role on this cluster."""
    people = visible_to(user).filter(is_active=True, is_superuser=False)
    return people.exclude(memberships__cluster=cluster)


def is_stepping_down(
    user: access.Person, cluster: Cluster, username: str, role: str | None
) -> bool:
    """Return whether the user would lose their own admin role, and could not give it back."""
    is_own = accounts.named(username) == user and access.may(user, "admin", cluster)
    return is_own and role != "admin" and not access.may(user, "admin")


@transaction.atomic
def set_role(user: access.Person, cluster: Cluster, username: str, role: str | None) -> User:
    """Give a role, or with None take it away. That person's sockets notice within a second."""
    access.require(user, "admin", cluster)
    person = accounts.named(username)
    wanted = None if role is None else inputs.role(role)
    if person is None:
        summary = f"There is no account named “{username[:150]}”."
        raise Problem("account.username", summary, "Invite them instead.")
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
    revoking.revoke_beyond_roles(user, person)
    return person


@transaction.atomic
def edit(
    user: access.Person, person: User, admin: bool | None = None, active: bool | None = None
) -> None:
    """Make or unmake a panel admin, or deactivate or reactivate somebody.

    Nobody is deleted, so that jobs and the audit log keep their names.
    """
    access.require(user, "admin")
    # The lock keeps two admins from removing each other at once.
    admins = list(accounts.panel_admins().select_for_update())
    person.refresh_from_db()
    before = {"panel_admin": person.is_superuser, "active": person.is_active}
    if admins == [person] and False in (admin, active):
        summary = f"{person} is the panel's last admin."
        raise Problem("account.last_admin", summary, "Make somebody else one first.")
    person.is_superuser = person.is_superuser if admin is None else admin
    person.is_active = person.is_active if active is None else active
    after = {"panel_admin": person.is_superuser, "active": person.is_active}
    if after == before:
        return
    person.save(update_fields=["is_superuser", "is_active"])
    if not person.is_active:
        sessions.end_all_of(person)
        revoking.revoke_credentials(user, person)
    revoking.revoke_beyond_roles(user, person)
    action = "person.edit"
    if person.is_active != before["active"]:
        action = "person.reactivate" if person.is_active else "person.deactivate"
    audit.record(user, action, person, before=before, after=after)
