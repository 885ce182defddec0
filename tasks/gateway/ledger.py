"""Collects what the gateway has counted, and stores it in batches, apart from any request."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from cluster.models.gateway import Usage
from cluster.models.nodes import Cluster
from cluster.models.serving import Demand, Deployment, Traffic
from cluster.models.team import Token

KEY_USE_NOTED_EVERY = timedelta(minutes=1)


class Account(NamedTuple):
    """What a request is counted under."""

    day: date
    token_id: int
    token: str
    user: int
    person: str
    cluster: int
    model: str


@dataclass
class Batch:
    counts: dict[Account, Counter[str]] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)  # deployments
    demanded: set[int] = field(default_factory=set)
    # For each closed deployment: since when, and its running requests.
    draining: dict[int, tuple[datetime, int]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.counts or self.used or self.demanded or self.draining)

    def add(self, account: Account, **counts: int) -> None:
        self.counts.setdefault(account, Counter()).update(counts)

    def take_back(self, unstored: "Batch") -> None:
        """Add a batch that could not be stored."""
        for account, counts in unstored.counts.items():
            self.add(account, **counts)
        self.used |= unstored.used
        self.demanded |= unstored.demanded


def spent_today() -> Counter[tuple[date, int]]:
    """Return the tokens that each key has used, by day and key."""
    spent: Counter[tuple[date, int]] = Counter()
    for row in Usage.objects.filter(day=timezone.now().date()):
        spent[row.day, row.token_id] += row.prompt_tokens + row.completion_tokens
    return spent


@transaction.atomic
def store(batch: Batch) -> None:
    now = timezone.now()
    for account, counts in batch.counts.items():
        _add_usage(account, counts)
    is_due = Q(used_at=None) | Q(used_at__lt=now - KEY_USE_NOTED_EVERY)
    keys = {account.token_id for account in batch.counts}
    Token.objects.filter(is_due, pk__in=keys).update(used_at=now)
    for number in batch.used:
        if not Traffic.objects.filter(deployment=number).update(used_at=now) and _exists(number):
            Traffic.objects.create(deployment_id=number, used_at=now)
    for number in batch.demanded:
        if not Demand.objects.filter(deployment=number).update(last_at=now) and _exists(number):
            Demand.objects.create(deployment_id=number, first_at=now, last_at=now)
    for number, (closed_at, running) in batch.draining.items():
        # If it was opened and closed again meanwhile, this count says nothing.
        same = Traffic.objects.filter(deployment=number, closed_at=closed_at)
        same.update(running=running, reported_at=now)


def _exists(deployment: int) -> bool:
    return Deployment.objects.filter(pk=deployment).exists()


def _add_usage(account: Account, counts: Counter[str]) -> None:
    same = {name: getattr(account, name) for name in ("day", "token_id", "token", "model")}
    rows = Usage.objects.filter(cluster=account.cluster, **same)
    if rows.update(**{name: F(name) + count for name, count in counts.items()}):
        return
    Usage.objects.create(
        user=User.objects.filter(pk=account.user).first(),  # either may just have been removed
        cluster=Cluster.objects.filter(pk=account.cluster).first(),
        person=account.person,
        **same,
        **counts,
    )
