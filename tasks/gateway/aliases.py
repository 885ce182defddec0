"""Sets, moves and removes aliases, which are second names for models at the gateway.

An alias is the whole panel's, but it belongs to the clusters of its model: only their people see
it, and only an operator of all of them may change it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from cluster import access, audit
from cluster.models.gateway import Alias
from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment, DeploymentHealth
from cluster.results import Problem
from cluster.text import listed, tidy
from tasks.recipes import queries

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/@+-]{0,127}")
MAX_ALIASES = 200
MAX_CHOICES = 20
# A model that died or is paused is expected back.
CURRENT = Q(state__in=LIVE) | Q(health__down__in=DeploymentHealth.Down.values)


class Listed(NamedTuple):
    id: int
    name: str
    model: str
    may_change: bool


class NoSuchAlias(Problem):
    http_status = 404


def visible_to(user: access.Person) -> list[Listed]:
    """Return the aliases of the models on the user's clusters, and of recipes never launched."""
    access.require(user, "viewer")
    aliases = list(Alias.objects.all())
    homes = _homes_of(alias.model for alias in aliases)
    seen, operated = _cluster_ids(user, "viewer"), _cluster_ids(user, "operator")
    recipes = queries.stored_names()
    rows = []
    for alias in aliases:
        home = homes[alias.model]
        is_public = not home and alias.model.lower() in recipes
        if home & seen or is_public or access.may(user, "admin"):
            may_change = access.may(user, "operator") and home <= operated
            rows.append(Listed(alias.pk, alias.name, alias.model, may_change))
        elif own := [model for number, model in alias.successors.items() if int(number) in seen]:
            rows.append(Listed(alias.pk, alias.name, own[0], may_change=False))
    return rows


def targets(user: access.Person) -> list[str]:
    """Return the recipes, and the other models on the clusters that the user operates."""
    launched = _deployments_of(user).order_by().values_list("recipe", flat=True).distinct()
    return sorted({*launched, *queries.stored_names().values()}, key=str.lower)


@transaction.atomic
def point(user: access.Person, name: str, model: str) -> Alias:
    """Make an alias, or point it to another model. `model` may be any name of that model."""
    access.require(user, "operator")
    name = tidy(name).strip()
    alias = _named(name)
    if alias:
        _require_control(user, alias)
    else:
        _check_new_name(name)
        alias = Alias(name=name)
    _check_is_no_real_name(name)
    target = _resolve(user, tidy(model).strip())
    home = _homes_of([target])[target]
    if home and not home & _cluster_ids(user, "operator"):
        summary = f"{target} has not been launched on a cluster that you operate."
        raise access.Forbidden("alias.access", summary, "Launch it first, or ask a panel admin.")
    if target != alias.model or alias.successors:
        alias.successors = {}
        _store(user, alias, target, _only_cluster_of(alias.model, target))
    return alias


@transaction.atomic
def remove(user: access.Person, name: str) -> None:
    access.require(user, "operator")
    alias = _named(tidy(name).strip())
    if alias is None:
        names = [row.name for row in visible_to(user)][:MAX_CHOICES]
        fix = f"Choose from {listed(names)}." if names else "There is none to remove."
        raise NoSuchAlias("alias.missing", f"There is no alias named “{name[:128]}”.", fix)
    _require_control(user, alias)
    cluster = _only_cluster_of(alias.model)
    audit.record(user, "alias.remove", alias, cluster, before={"model": alias.model})
    alias.delete()


@transaction.atomic
def move(
    by: access.Person | str | None, cluster: Cluster, old_model: str, new_model: str
) -> list[str]:
    """Point a replaced model's aliases to its successor, and return their names.

    It checks no role. While another cluster still serves the old model, the aliases stay with it,
    and lead to the successor only for keys that cannot reach that cluster.
    """
    if old_model.lower() == new_model.lower():
        return []
    elsewhere = Deployment.objects.filter(CURRENT, recipe__iexact=old_model).exclude(
        cluster=cluster
    )
    here = str(cluster.pk)
    moved = []
    for alias in Alias.objects.all():
        leads_to_old = alias.model.lower() == old_model.lower()
        if leads_to_old and not elsewhere.exists():
            alias.successors.pop(here, None)
            _store(by, alias, new_model, cluster)
            moved.append(alias.name)
        elif leads_to_old or alias.successors.get(here, "").lower() == old_model.lower():
            alias.successors[here] = new_model
            alias.save()
    return moved


def _store(
    by: access.Person | str | None, alias: Alias, model: str, cluster: Cluster | None
) -> None:
    before = {"model": alias.model} if alias.model else None
    alias.model = model
    alias.save()
    audit.record(by, "alias.set", alias, cluster, before=before, after={"model": model})


def _named(name: str) -> Alias | None:
    return Alias.objects.filter(name__iexact=name).first() if NAME.fullmatch(name) else None


def _check_new_name(name: str) -> None:
    if not NAME.fullmatch(name):
        summary = (
            "An alias has 1 to 128 letters, digits and _ . : / @ + - signs,"
            " and begins with a letter or a digit."
        )
        raise Problem("alias.name", summary, "Choose a name such as default.")
    if Alias.objects.count() >= MAX_ALIASES:
        summary = f"A panel holds at most {MAX_ALIASES} aliases."
        raise Problem("alias.count", summary, "Remove one first.")


def _check_is_no_real_name(name: str) -> None:
    """Raise if a model has this name, since the alias would hide it."""
    if queries.named(name) or name.lower() in _real_names(Deployment.objects.all()):
        summary = f"{name} is already the name of a model."
        raise Problem("alias.name", summary, "Choose another name for the alias.")


def _require_control(user: access.Person, alias: Alias) -> None:
    if not _homes_of([alias.model])[alias.model] <= _cluster_ids(user, "operator"):
        summary = f"The alias {alias} is in use on a cluster that you do not operate."
        raise access.Forbidden("alias.access", summary, "Leave it, or ask a panel admin.")


def _resolve(user: access.Person, typed: str) -> str:
    """Return the recipe's or adopted name of the model that the user knows by this name."""
    choices = targets(user)
    known = {row.name.lower(): row.model for row in visible_to(user)}
    known |= _real_names(_deployments_of(user))
    known |= {name.lower(): name for name in choices}
    if typed.lower() in known:
        return known[typed.lower()]
    fix = f"Choose from {listed(choices[:MAX_CHOICES])}." if choices else "Add a recipe first."
    raise Problem("alias.model", f"There is no model or recipe named “{typed[:128]}”.", fix)


def _real_names(deployments: QuerySet[Deployment]) -> dict[str, str]:
    """Return the recipe of each current model, by each of its names in lower case."""
    current = deployments.filter(CURRENT).order_by("pk")
    names = {}
    for recipe, served_as, entries in current.values_list(
        "recipe", "health__served_as", "health__listed"
    ):
        for name in (recipe, served_as, *(entry["id"] for entry in entries or ())):
            if name:
                names[name.lower()] = recipe
    return names


def _homes_of(models: Iterable[str]) -> dict[str, set[int]]:
    """Return the clusters on which each model runs, or else those on which it has run."""
    deployments = Deployment.objects.filter(recipe__in=set(models)).order_by()
    now: dict[str, set[int]] = defaultdict(set)
    ever: dict[str, set[int]] = defaultdict(set)
    for homes, rows in ((now, deployments.filter(CURRENT)), (ever, deployments)):
        for recipe, cluster_id in rows.values_list("recipe", "cluster").distinct():
            homes[recipe].add(cluster_id)
    return ever | now


def _only_cluster_of(*models: str) -> Cluster | None:
    """Return the cluster whose audit log may name these models, if they are all its own."""
    ids = set().union(*_homes_of(models).values())
    return Cluster.objects.get(pk__in=ids) if len(ids) == 1 else None


def _deployments_of(user: access.Person) -> QuerySet[Deployment]:
    return Deployment.objects.filter(cluster__in=access.clusters_of(user, "operator"))


def _cluster_ids(user: access.Person, role: access.Role) -> set[int]:
    return set(access.clusters_of(user, role).values_list("pk", flat=True))
