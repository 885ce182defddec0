"""Finds every encrypted value in the database: each column whose name begins with `sealed`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.apps import apps
from django.db.models import Model

from cluster import vault


@dataclass(frozen=True)
class StoredSecret:
    model: type[Model]
    field: str
    pk: object
    sealed: str

    def __str__(self) -> str:
        return f"{self.model._meta.verbose_name} {self.pk}"

    def opens_with(self, ring: Iterable[vault.Key]) -> bool:
        return any(key.opens(self.sealed) for key in ring)

    def forget(self) -> str:
        """Clear it, or delete a row that is of no use without it. Return what it belonged to."""
        meta = self.model._meta
        rows = self.model._default_manager.filter(pk=self.pk)
        name = getattr(rows.first(), "name", None)
        if meta.get_field(self.field).blank:  # type: ignore[union-attr]
            rows.update(**{self.field: ""})
        else:
            rows.delete()
        return f"{meta.verbose_name} {name}" if name else str(meta.verbose_name_plural)

    def seal_again(self) -> None:
        """Seal it under the current key, unless a newer value has been saved meanwhile."""
        unchanged = self.model._default_manager.filter(pk=self.pk, **{self.field: self.sealed})
        unchanged.update(**{self.field: vault.seal(vault.unseal(self.sealed))})


def stored_secrets(
    models: Iterable[type[Model]] | None = None, most: int | None = None
) -> Iterator[StoredSecret]:
    """Yield the secrets of these models, or of all. `most` takes only the newest of each column."""
    for model in apps.get_models() if models is None else models:
        for field in model._meta.fields:
            if field.name.startswith("sealed"):
                rows = model._default_manager.filter(**{f"{field.name}__gt": ""}).order_by("-pk")
                for pk, sealed in reversed(list(rows.values_list("pk", field.name)[:most])):
                    yield StoredSecret(model, field.name, pk, sealed)
