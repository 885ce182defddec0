"""Places a launch on nodes that nobody else has a claim on, if there are any that fit."""

from collections.abc import Collection, Mapping, Sequence

from django.contrib.auth.models import User

from cluster.models.nodes import Cluster
from cluster.recipes.recipe import Recipe
from cluster.serving.route import Route, route
from tasks.jobs import claims
from tasks.kinds import Launch
from tasks.serving import relaunching


def place(
    cluster: Cluster,
    person: User | None,
    recipe: Recipe,
    overrides: Mapping[str, str],
    named: Sequence[str],
    busy: Collection[str],
    values: Mapping[str, str],
) -> Route:
    """Idle nodes first, then those that run the person's own models, and others' only as a last resort."""
    wiring = cluster.wiring()
    claimed = {
        node for claim in claims.on(cluster, wiring.nodes, person) for node in claim.result.nodes
    }
    chosen = route(recipe, wiring, overrides, named, {*busy, *claimed}, values)
    if claimed & set(chosen.group.nodes) and not named:
        return route(recipe, wiring, overrides, named, claimed, values)
    return chosen


def launcher(cluster: Cluster, params: Launch, user: User | None) -> User | None:
    """A launch that the panel starts by itself is a restart, on behalf of whoever launched it before."""
    if user or not params.relaunch:
        return user
    earlier = relaunching.find(cluster, params)
    return earlier.owner if earlier else None
