"""Adds up what the gateway has counted, for whoever may see it.

People see their own usage, a cluster's admins see that cluster's, and the panel's admins see all.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Case, Count, F, Min, Q, QuerySet, Sum, Value, When
from django.utils import timezone

from cluster import access, export
from cluster.gateway.usage import COLUMNS, COUNTS, KEPT_DAYS, Row
from cluster.models.gateway import Usage
from cluster.results import Problem

ROWS_A_PIECE = 1000
_SUMS: list[Any] = [Sum(count) for count in COUNTS]


def last_days(count: int) -> list[date]:
    """Return that many days up to today, in UTC, as far back as days are kept apart."""
    if count < 1:
        summary = "The number of days is a whole number from 1."
        raise Problem("usage.days", summary, "Choose 1 for today, or 30 for a month.")
    today = timezone.now().date()
    return [today - timedelta(days=back) for back in reversed(range(min(count, KEPT_DAYS)))]


def totals(user: access.Person, days: list[date], *by: str) -> list[Row]:
    """Return the counts for each combination of the fields `by`."""
    rows = Usage.objects.filter(_seen_by(user), day__gte=days[0], day__lte=days[-1])
    return list(_summed(rows, *by))


def file(user: access.Person, days: list[date], form: str) -> Iterator[str]:
    """Return a CSV or JSON file in pieces, with a row for each day, key, cluster and model."""
    rows = iter(totals(user, days, "day", "person", "token", "cluster__name", "model"))

    def batches() -> export.Batches:
        while batch := list(islice(rows, ROWS_A_PIECE)):
            yield [_exported(row) for row in batch]

    return export.pieces("usage", COLUMNS, batches(), form)


def _exported(row: Row) -> Row:
    plain = row | {"day": row["day"].isoformat(), "cluster": row["cluster__name"]}
    return {name: plain[name] for name in COLUMNS}


def running_totals(user: access.Person) -> Iterator[Row]:
    """Yield all that was ever counted on the user's clusters.

    Usage that they may not see is added up for each model, with an empty `who` and `key`.
    """
    seen = _seen_by(user)
    rows = Usage.objects.filter(cluster__in=access.clusters_of(user)).annotate(
        who=Case(When(seen, then=F("person")), default=Value("")),
        key=Case(When(seen, then=F("token")), default=Value("")),
    )
    return _summed(rows, "cluster__name", "who", "key", "model")


def merge_old_days() -> None:
    """Keep one row for all the old days of a key and a model, so that no total ever falls."""
    old = Usage.objects.filter(day__lt=last_days(KEPT_DAYS)[0])
    same = ("user", "person", "token", "cluster", "model")
    series = old.values_list(*same).annotate(rows=Count("pk"), first=Min("pk")).order_by()
    for *values, _, first in list(series.filter(rows__gt=1)):
        with transaction.atomic():
            rows = old.filter(**dict(zip(same, values, strict=True)))
            sums = rows.aggregate(*_SUMS)
            rows.filter(pk=first).update(**{name: sums[f"{name}__sum"] for name in COUNTS})
            rows.exclude(pk=first).delete()


def highest_key_id() -> int:
    return Usage.objects.order_by("-token_id").values_list("token_id", flat=True).first() or 0


def _seen_by(user: access.Person) -> Q:
    access.require(user, "viewer")
    if access.may(user, "admin"):
        return Q(pk__isnull=False)
    own = Q(user=user.pk)
    token = access.token_of(user)
    if token and token.cluster_id:
        own &= Q(cluster=token.cluster_id)
    return own | Q(cluster__in=access.clusters_of(user, "admin"))


def _summed(rows: QuerySet[Any], *by: str) -> Iterator[Row]:
    for values in rows.values_list(*by).annotate(*_SUMS).order_by(*by):
        yield dict(zip((*by, *COUNTS), values, strict=True))
