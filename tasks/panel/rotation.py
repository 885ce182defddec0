"""Seals every stored secret under a new key, while the panel runs. Every step leaves all of them readable."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.db.models import Model
from django.utils import timezone

from cluster import access, audit, vault
from cluster.results import Problem
from tasks import pubsub

# Longer than any job: one that is running may hold a row that it read before the rotation.
GRACE = timedelta(days=2)


@dataclass(frozen=True)
class Census:
    secrets: int
    under_older_keys: int
    unreadable: list[str]  # where each is stored
    retired_keys: int
    rotated_at: datetime | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Stored:
    model: type[Model]
    field: str
    pk: object
    sealed: str

    def __str__(self) -> str:
        return f"{self.model._meta.verbose_name} {self.pk}"

    def opens_with(self, ring: Iterable[vault.Key]) -> bool:
        return any(key.opens(self.sealed) for key in ring)

    def forget(self) -> str:
        """Empty it, or delete a row that is of no use without it. Return what it belonged to."""
        rows = self.model._default_manager.filter(pk=self.pk)
        name = getattr(rows.first(), "name", None)
        if self.model._meta.get_field(self.field).blank:  # type: ignore[union-attr]
            rows.update(**{self.field: ""})
        else:
            rows.delete()
        return (
            f"{self.model._meta.verbose_name} {name}"
            if name
            else str(self.model._meta.verbose_name_plural)
        )

    def seal_again(self) -> None:
        """Only if it is unchanged: what has been saved meanwhile is newer, and must win."""
        unchanged = self.model._default_manager.filter(pk=self.pk, **{self.field: self.sealed})
        unchanged.update(**{self.field: vault.seal(vault.unseal(self.sealed))})


def stored_secrets(
    models: Iterable[type[Model]] | None = None, most: int | None = None
) -> Iterator[Stored]:
    """Yield the secrets in these models' tables, or in all. `most` takes only the newest of each column."""
    for model in apps.get_models() if models is None else models:
        for field in (
            field.name for field in model._meta.fields if field.name.startswith("sealed")
        ):
            rows = (
                model._default_manager.filter(**{f"{field}__gt": ""})
                .order_by("-pk")
                .values_list("pk", field)
            )
            yield from (
                Stored(model, field, pk, sealed) for pk, sealed in reversed(list(rows[:most]))
            )


def census(user: access.Person) -> Census:
    access.require(user, "admin")
    stored = list(stored_secrets())
    current, *retired = vault.key_ring()
    older = [one for one in stored if not current.opens(one.sealed)]
    lost = [str(one) for one in older if not one.opens_with(retired)]
    rotated_at = retired[0].retired_at if retired else None
    return Census(len(stored), len(older) - len(lost), lost, len(retired), rotated_at)


def rotate(user: access.Person) -> Census:
    """If it is interrupted, the next rotation finishes its work."""
    access.require(user, "admin")
    with vault.changing_keys():
        current, *retired = vault.key_ring()
        vault.store_keys([vault.Key.new(), replace(current, retired_at=timezone.now()), *retired])
        for one in stored_secrets():
            with suppress(Problem):  # it was unreadable before, and the census names it
                one.seal_again()
        _drop_spent_keys()
    found = census(user)
    audit.record(user, "vault.rotate", vault.KEY_FILE, after={"secrets": found.secrets})
    pubsub.publish()
    return found


def _drop_spent_keys() -> None:
    stored, limit = list(stored_secrets()), timezone.now() - GRACE
    vault.store_keys(
        [
            key
            for key in vault.key_ring()
            if not key.retired_at
            or key.retired_at > limit
            or any(key.opens(one.sealed) for one in stored)
        ]
    )
