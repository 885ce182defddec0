"""Links that show one cluster's state without a login: no address, log, key or person, and no control."""

import secrets
from collections import Counter
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.nodes import Cluster
from cluster.models.team import StatusLink, digest
from cluster.results import Problem
from tasks import pubsub
from web.monitoring.cluster_status import ClusterStatus
from web.team import words

MAX_LINKS = 20  # a cluster


def of_cluster(user: access.Person, cluster: Cluster) -> QuerySet[StatusLink]:
    access.require(user, "admin", cluster)
    return _working().filter(cluster=cluster).select_related("created_by", "token")


@transaction.atomic
def create(user: access.Person, cluster: Cluster, note: str) -> tuple[StatusLink, str]:
    if of_cluster(user, cluster).count() >= MAX_LINKS:
        raise Problem(
            "status_link.count",
            f"A cluster has at most {MAX_LINKS} status links.",
            "Revoke one first.",
        )
    assert isinstance(user, User)
    secret = secrets.token_urlsafe(24)
    link = cluster.status_links.create(
        note=words.label(note), digest=digest(secret), created_by=user, token=access.token_of(user)
    )
    audit.record(user, "status_link.create", link, cluster, after={"note": link.note})
    transaction.on_commit(pubsub.publish)
    return link, secret


@transaction.atomic
def revoke(user: access.Person, link: StatusLink) -> None:
    access.require(user, "admin", link.cluster)
    remove(user, link)


def remove(by: access.Person | str, link: StatusLink) -> None:
    """Asks for no role."""
    audit.record(by, "status_link.revoke", link, link.cluster, before={"note": link.note})
    link.delete()
    transaction.on_commit(pubsub.publish)


def cluster_for(secret: str) -> Cluster | None:
    link = _working().filter(digest=digest(secret)).select_related("cluster").first()
    return link.cluster if link else None


def _working() -> QuerySet[StatusLink]:
    return StatusLink.objects.exclude(token__expires_at__lte=timezone.now())


def shown(cluster_status: ClusterStatus) -> dict[str, Any]:
    """Findings are only counted, since their text holds addresses and logins."""
    causes = Counter(result.status for result in cluster_status.results if not result.caused_by)
    ended = [
        outage.deployment
        for outage in cluster_status.outages
        if outage.deployment not in cluster_status.running
    ]
    models = [*cluster_status.running, *ended]
    return {
        "cluster": cluster_status.cluster.name,
        "simulated": cluster_status.cluster.simulated,
        "verdict": cluster_status.verdict or None,
        "headline": cluster_status.headline,
        "validated_at": cluster_status.validation and cluster_status.validation.ended_at,
        "out_of_date": cluster_status.out_of_date,
        "faults": causes["fail"],
        "warnings": causes["warn"] + causes["unknown"],
        "nodes": list(cluster_status.wiring.nodes),
        "cables": [
            {"cable": str(c), "state": mark.state, "gbps": mark.gbps}
            for c, mark in cluster_status.marks.items()
        ],
        "away": sorted(cluster_status.away),
        "models": [
            {"recipe": one.recipe, "state": one.condition, "nodes": one.nodes} for one in models
        ],
    }
