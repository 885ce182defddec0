"""Who has a claim on which nodes, by a reservation or a running model, and how an admin sets one aside."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from cluster import access, audit
from cluster.models.jobs import Job, JobStartSnapshot
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.models.team import MAX_REASON, Reservation
from cluster.results import Problem, Problems, Result
from cluster.text import listed, tidy
from cluster.validation.history.change_messages import Message, without_mentions
from tasks.notifications import notices
from tasks.notifications.announcing import broadcast, label_of

COMMAND_LINE = audit.COMMAND_LINE


@dataclass(frozen=True)
class Claim:
    key: str
    result: Result
    holder: User
    held: str  # as its holder is told of it


class Claimed(Problems):
    http_status = 409

    def __init__(self, claims: Iterable[Claim], may_override: bool = False) -> None:
        super().__init__(claim.result for claim in claims)
        self.may_override = may_override


def reservations_now() -> QuerySet[Reservation]:
    held = Reservation.objects.filter(until__gt=timezone.now()).exclude(nodes=None)
    return held.select_related("holder", "cluster").prefetch_related("nodes")


def reserved(
    cluster: Cluster, nodes: Collection[str], person: User | None, since: datetime | None = None
) -> list[Claim]:
    """Others' reservations of any of these nodes. With no person, everybody's. `since` leaves out older ones."""
    claims, held = [], reservations_now().filter(cluster=cluster)
    for one in held.filter(created_at__gt=since) if since else held:
        if one.holder != person and (
            shared := tuple(name for name in one.node_names if name in nodes)
        ):
            note = f" (“{one.note}”)" if one.note else ""
            summary = (
                f"{one.holder} has reserved {listed(shared)} until {one.until:%F %H:%M} UTC{note}."
            )
            result = _refusal("node.reserved", shared, summary)
            claims.append(
                Claim(
                    f"reservation {one.pk}",
                    result,
                    one.holder,
                    f"your reservation of {listed(shared)}",
                )
            )
    return claims


def serving(cluster: Cluster, nodes: Collection[str], person: User | None) -> list[Claim]:
    """Others' models on any of these nodes."""
    live = cluster.deployments.filter(state__in=LIVE).select_related("owner")
    return [claim for one in live if set(one.nodes) & set(nodes) for claim in of_model(one, person)]


def on(cluster: Cluster, nodes: Collection[str], person: User | None) -> list[Claim]:
    return reserved(cluster, nodes, person) + serving(cluster, nodes, person) if nodes else []


def against_restart(deployment: Deployment) -> list[Claim]:
    """Returns what keeps the panel from launching it again.

    A model that an update or a reboot stopped is owed its place, so only a later reservation counts.
    """
    cluster, nodes, owner = deployment.cluster, deployment.nodes, deployment.owner
    if DeploymentHealth.objects.filter(
        deployment=deployment, down=DeploymentHealth.Down.PAUSED
    ).exists():
        return reserved(cluster, nodes, owner, deployment.ended_at)
    return on(cluster, nodes, owner)


def of_model(deployment: Deployment, person: User | None) -> list[Claim]:
    """A model whose owner has left, or may no longer launch there, is anybody's."""
    owner = deployment.owner
    if (
        owner is None
        or is_same(owner, person)
        or not access.may(owner, "operator", deployment.cluster)
    ):
        return []
    state = "is running" if deployment.state in LIVE else "is waiting to restart"
    summary = f"{owner} {state} {deployment} on {listed(deployment.nodes)}."
    result = _refusal("node.serving", deployment.nodes, summary)
    return [
        Claim(
            f"deployment {deployment.pk}",
            result,
            owner,
            f"your claim to {listed(deployment.nodes)} for {deployment}",
        )
    ]


def is_same(owner: User | None, person: User | None) -> bool:
    """The command line on the panel's machine names nobody, so it shares its work with the panel's admins."""
    if owner is None or person is None:
        return False
    unnamed = COMMAND_LINE in (owner.username, person.username)
    return owner == person or (unnamed and owner.is_superuser and person.is_superuser)


def _refusal(check: str, nodes: Iterable[str], summary: str) -> Result:
    fix = "Ask them, or wait. An admin can override this, giving a reason (--override)."
    return Result(check, "fail", tuple(nodes), summary, fix)


def respect(
    claims: list[Claim], user: User | None, cluster: Cluster, target: object, override: str = ""
) -> None:
    """Refuses, unless an admin gives a reason. That is recorded, and the holders are told.

    Call it in the transaction that goes ahead.
    """
    if not claims:
        return
    reason = " ".join(tidy(override).split())
    if not (user and reason):
        raise Claimed(claims, bool(user and access.may(user, "admin", cluster)))
    access.require(user, "admin", cluster)
    if len(reason) > MAX_REASON or not reason.isprintable():
        raise Problem(
            "override.reason",
            f"An override's reason is at most {MAX_REASON} characters of plain text.",
            "Give one short line.",
        )
    before = {"claims": [claim.result.summary for claim in claims]}
    audit.record(user, "claim.override", target, cluster, before=before, after={"reason": reason})
    for holder in {claim.holder for claim in claims}:
        held = listed(dict.fromkeys(claim.held for claim in claims if claim.holder == holder))
        text = f"{user} overrode {held} in {cluster}, for “{target}”. The reason given: {reason}"
        notices.tell(holder, text)
        title = f"{label_of(cluster)}: {user} overrode {holder}'s claim"
        broadcast(Message("warn", title[:200], without_mentions(f"For {holder}: {text}")))


def respect_on(
    nodes: Collection[str], user: access.Person, cluster: Cluster, target: str, override: str
) -> None:
    """Like `respect`, for an edit of what is stored about these nodes."""
    assert isinstance(user, User)
    respect(on(cluster, nodes, user), user, cluster, target, override)


def standing_against(job: Job, nodes: Collection[str], person: User | None) -> list[Claim]:
    """For a job under way: an override covers the claims that the admin met, and no later one."""
    overridden = (
        JobStartSnapshot.objects.filter(job=job).values_list("overridden", flat=True).first() or ()
    )
    return [claim for claim in on(job.cluster, nodes, person) if claim.key not in overridden]
