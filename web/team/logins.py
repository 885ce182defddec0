"""Logins in the audit log."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from cluster import audit
from cluster.models.team import Entry
from web.team import sessions

FAILED = "person.login_failed"
VISITOR = "a visitor"  # no account can have these names, since they hold a space
UNKNOWN = "an unknown name"
MAX_FAILURES = (
    30  # entries for one account in a day: anybody can cause one, and the log is never pruned
)


def record_success(request: HttpRequest, user: User, by: str) -> None:
    audit.record(
        user, "person.login", user, after={"by": by, "address": sessions.address_of(request)}
    )


@transaction.atomic
def record_failure(request: HttpRequest, account: User | None, reason: str) -> None:
    """Takes the account and not what was typed, since people type their password into the wrong box."""
    target = account.username if account else UNKNOWN
    earlier = Entry.objects.filter(
        at__gt=timezone.now() - timedelta(days=1), action=FAILED, target=target
    ).count()
    if earlier >= MAX_FAILURES:
        return
    after = {"reason": reason, "address": sessions.address_of(request)}
    if earlier == MAX_FAILURES - 1:
        after["limit"] = (
            f"This is failure {MAX_FAILURES} within a day. Any beyond that are not recorded."
        )
    audit.record(VISITOR, FAILED, target, after=after)
