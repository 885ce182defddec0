"""Finds the row that a route names, if the caller may see it."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from cluster import access
from cluster.models.jobs import Job
from cluster.models.nodes import Cluster, Node
from cluster.models.recipes import Recipe
from cluster.text import listed
from tasks.recipes import queries
from tasks.team import current_work
from web.core.api.errors import Missing

M = TypeVar("M", bound=Model)

MAX_CHOICES = 20


def cluster(request: HttpRequest, name: str) -> Cluster:
    is_admin = access.may(request.user, "admin")
    if_none = "Create it with `patchbay add`." if is_admin else "Ask an admin for a role."
    return named(access.clusters_of(request.user), "cluster", name, if_none)


def node(request: HttpRequest, cluster_name: str, name: str) -> Node:
    nodes = cluster(request, cluster_name).nodes.all()
    return named(nodes, "node", name, "Add it with `patchbay add`.")


def recipe(request: HttpRequest, name: str) -> Recipe:
    access.require(request.user, "viewer")
    return named(queries.search(), "recipe", name, "Store it with `patchbay recipe add`.")


def job(request: HttpRequest, number: int) -> Job:
    return numbered(current_work.visible_jobs(request.user), "job", number)


def numbered(rows: QuerySet[M], noun: str, number: int) -> M:
    row = rows.filter(pk=number).first()
    if row:
        return row
    fix = "Check the number, or ask an admin for a role."
    raise Missing(f"{noun}.missing", f"There is no {noun} {number}.", fix)


def named(rows: QuerySet[M], noun: str, name: str, if_none: str) -> M:
    """Return the row with this name, in any letter case. `if_none` is the fix for an empty list."""
    row = rows.filter(name=name).first() or rows.filter(name__iexact=name).first()
    if row:
        return row
    names = list(rows.values_list("name", flat=True)[:MAX_CHOICES])
    fix = f"Choose from {listed(names)}." if names else if_none
    raise Missing(f"{noun}.missing", f"There is no {noun} named “{name[:200]}”.", fix)
