"""Makes and revokes the links that show one cluster's state without a login."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import StatusLink, digest
from cluster.results import Problem
from tasks.team.people import inputs

MAX_LINKS = 20  # a cluster


def of_cluster(user: access.Person, cluster: Cluster) -> QuerySet[StatusLink]:
    access.require(user, "admin", cluster)
    return _working().filter(cluster=cluster).select_related("created_by", "token")


@transaction.atomic
def create(user: access.Person, cluster: Cluster, note: str) -> tuple[StatusLink, str]:
    if of_cluster(user, cluster).count() >= MAX_LINKS:
        summary = f"A cluster has at most {MAX_LINKS} status links."
        raise Problem("status_link.count", summary, "Revoke one first.")
    assert isinstance(user, User)
    secret = secrets.token_urlsafe(24)
    link = cluster.status_links.create(
        note=inputs.label(note), digest=digest(secret), created_by=user, token=access.token_of(user)
    )
    audit.record(user, "status_link.create", link, cluster, after={"note": link.note})
    return link, secret


@transaction.atomic
def revoke(user: access.Person, link: StatusLink) -> None:
    access.require(user, "admin", link.cluster)
    remove(user, link)


def remove(by: access.Person | str, link: StatusLink) -> None:
    """Delete a link, without checking any role."""
    audit.record(by, "status_link.revoke", link, link.cluster, before={"note": link.note})
    link.delete()


def cluster_for(secret: str) -> Cluster | None:
    link = _working().filter(digest=digest(secret)).select_related("cluster").first()
    return link.cluster if link else None


def _working() -> QuerySet[StatusLink]:
    return StatusLink.objects.exclude(token__expires_at__lte=timezone.now())
