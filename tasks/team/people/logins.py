"""Records logins in the audit log, and names the counter that throttles wrong passwords."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from cluster import audit
from cluster.models.team import Entry

FAILED = "person.login_failed"
VISITOR = "a visitor"  # no account can have these names, since they hold a space
UNKNOWN = "an unknown name"
# Entries for one account in a day. Anybody can cause one, and the log is never pruned.
MAX_FAILURES = 30


def record_success(user: User, by: str, address: str) -> None:
    audit.record(user, "person.login", user, after={"by": by, "address": address})


@transaction.atomic
def record_failure(account: User | None, reason: str, address: str) -> None:
    """Record the account and not the typed name, since people type passwords into the wrong box."""
    target = account.username if account else UNKNOWN
    since = timezone.now() - timedelta(days=1)
    earlier = Entry.objects.filter(at__gt=since, action=FAILED, target=target).count()
    if earlier >= MAX_FAILURES:
        return
    after = {"reason": reason, "address": address}
    if earlier == MAX_FAILURES - 1:
        after["limit"] = (
            f"This is failure {MAX_FAILURES} within a day. Any beyond that are not recorded."
        )
    audit.record(VISITOR, FAILED, target, after=after)


def throttle_key(name: str) -> str:
    """Return a hash of a typed name, under which django-axes counts its failures."""
    typed = name.strip().lower().encode(errors="replace")
    return salted_hmac("login", typed, algorithm="sha256").hexdigest()[:32]


def unlock(user: User) -> None:
    """Forget the account's failed logins."""
    from axes.utils import reset

    reset(username=throttle_key(user.username))
