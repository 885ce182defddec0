"""Encrypts every stored secret under a new key while the panel runs, keeping each readable."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.utils import timezone

from cluster import access, audit, vault
from cluster.results import Problem
from tasks.health.encrypted_columns import stored_secrets

# Longer than any job: one that is running may hold a row that it read before the rotation.
GRACE = timedelta(days=2)


@dataclass(frozen=True)
class SecretCounts:
    """How many secrets are stored, and under which keys."""

    secrets: int
    under_older_keys: int
    unreadable: list[str]  # where each is stored
    retired_keys: int
    rotated_at: datetime | None


def count_secrets(user: access.Person) -> SecretCounts:
    access.require(user, "admin")
    stored = list(stored_secrets())
    current, *retired = vault.key_ring()
    older = [secret for secret in stored if not current.opens(secret.sealed)]
    lost = [str(secret) for secret in older if not secret.opens_with(retired)]
    rotated_at = retired[0].retired_at if retired else None
    return SecretCounts(len(stored), len(older) - len(lost), lost, len(retired), rotated_at)


def rotate(user: access.Person) -> SecretCounts:
    """Rotate the key. If this is interrupted, the next rotation finishes the work."""
    access.require(user, "admin")
    with vault.changing_keys():
        current, *retired = vault.key_ring()
        vault.store_keys([vault.Key.new(), replace(current, retired_at=timezone.now()), *retired])
        for secret in stored_secrets():
            with suppress(Problem):  # it was unreadable before, and `count_secrets` names it
                secret.seal_again()
        _drop_unused_keys()
    counts = count_secrets(user)
    audit.record(user, "vault.rotate", vault.KEY_FILE, after={"secrets": counts.secrets})
    return counts


def _drop_unused_keys() -> None:
    stored = list(stored_secrets())
    limit = timezone.now() - GRACE
    vault.store_keys(
        [
            key
            for key in vault.key_ring()
            if not key.retired_at
            or key.retired_at > limit
            or any(key.opens(secret.sealed) for secret in stored)
        ]
    )
