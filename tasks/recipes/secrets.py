"""Stores named secrets, which recipes refer to as `${NAME}`. People can never read them back."""

import re

from django.contrib.auth.models import User
from django.db.models import QuerySet

from cluster import access, audit, vault
from cluster.models.recipes import Recipe, Secret
from cluster.recipes import secrets
from cluster.results import Problem
from cluster.text import tidy

MAX_LENGTH = 8192
HF_TOKEN = "HF_TOKEN"


def set_secret(user: access.Person, name: str, value: str) -> Secret:
    access.require(user, "admin")
    assert isinstance(user, User)
    name = tidy(name).strip().upper()
    value = tidy(value).strip()
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,99}", name) or re.fullmatch(r"HF_[A-Z0-9]{30,}", name):
        # The name is not repeated, since it may be the secret itself.
        fix = "Use up to 100 letters, digits and _, as in HF_TOKEN."
        raise Problem("secret.name", "That cannot be a secret's name.", fix)
    if not secrets.MIN_LENGTH <= len(value) <= MAX_LENGTH or not value.isprintable():
        summary = f"A secret is one line of {secrets.MIN_LENGTH} to {MAX_LENGTH:,} characters."
        raise Problem("secret.value", summary, "Paste it again.")
    secret, new = Secret.objects.update_or_create(
        name=name, defaults={"sealed": vault.seal(value), "saved_by": user}
    )
    audit.record(user, "secret.add" if new else "secret.replace", name)
    return secret


def adopt(user: User, wanted: str, value: str) -> str:
    """Store a value that was typed into a recipe, and return its name. Replaces no other."""
    stem = re.sub(r"^(?=[0-9])", "_", re.sub(r"[^A-Z0-9]+", "_", wanted.upper()).strip("_"))
    name, number = stem, 1
    awaited = {HF_TOKEN, *users_of()}  # to fill one of these would change what was approved
    while (held := value_of(name)) != value and (held or name in awaited):
        number += 1
        name = f"{stem}_{number}"
    if not held:
        Secret.objects.create(name=name, sealed=vault.seal(value), saved_by=user)
        audit.record(user, "secret.add", name)
    return name


def delete_secret(user: access.Person, name: str) -> None:
    access.require(user, "admin")
    if not Secret.objects.filter(name=name.upper()).delete()[0]:
        raise Problem("secret.name", "There is no secret of that name.", "See the Secrets page.")
    audit.record(user, "secret.delete", name.upper())


def stored() -> QuerySet[Secret]:
    """Return the secrets without their values."""
    return Secret.objects.select_related("saved_by").defer("sealed")


def names() -> list[str]:
    return list(Secret.objects.values_list("name", flat=True))


def setters() -> dict[str, str | None]:
    return dict(Secret.objects.values_list("name", "saved_by__username"))


def value_of(name: str) -> str:
    """Return the secret, or nothing if there is none of that name."""
    secret = Secret.objects.filter(name=name).first()
    return vault.unseal(secret.sealed) if secret else ""


def values_for(text: str) -> dict[str, str]:
    """Return the secrets that a recipe's text names, and that its approval therefore covers."""
    wanted = set(secrets.referred_to(text))
    return {
        secret.name: vault.unseal(secret.sealed)
        for secret in Secret.objects.all()
        if secret.name in wanted
    }


def users_of() -> dict[str, list[str]]:
    """Return the recipes that refer to each name."""
    users: dict[str, list[str]] = {}
    for recipe, text in Recipe.objects.values_list("name", "text"):
        for name in secrets.referred_to(text):
            users.setdefault(name, []).append(recipe)
    return users
