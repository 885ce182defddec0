"""Places a launch on nodes that nobody else has reserved or is using, if any of them fit."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from django.contrib.auth.models import User

from cluster.models.nodes import Cluster
from cluster.recipes.recipe import Recipe, read_recipe
from cluster.results import Problem
from cluster.serving.route import Route, route
from tasks.jobs import claims
from tasks.jobs.kind import node_names
from tasks.recipes import queries, secrets
from tasks.serving import deployments, relaunching
from tasks.serving.launch_request import LaunchRequest
from tasks.serving.swapping import occupants


def place(
    cluster: Cluster,
    person: User | None,
    recipe: Recipe,
    overrides: Mapping[str, str],
    named: Sequence[str],
    busy: Collection[str],
    values: Mapping[str, str],
) -> Route:
    """Choose idle nodes first, then those with the person's own models, and others' last."""
    wiring = cluster.wiring()
    claimed = {
        node for claim in claims.on(cluster, wiring.nodes, person) for node in claim.result.nodes
    }
    chosen = route(recipe, wiring, overrides, named, {*busy, *claimed}, values)
    if claimed & set(chosen.group.nodes) and not named:
        return route(recipe, wiring, overrides, named, claimed, values)
    return chosen


def place_launch(
    cluster: Cluster,
    person: User | None,
    params: LaunchRequest,
    recipe: Recipe,
    overrides: Mapping[str, str],
    named: Sequence[str],
    values: Mapping[str, str],
) -> Route:
    """Place a launch beside the running models or, for a replace, on their nodes."""
    on_nodes = partial(place, cluster, person, recipe, overrides, values=values)
    if params.replace and not named:
        return occupants.place_instead(cluster, params, person, on_nodes)
    return on_nodes(named, deployments.busy_nodes(cluster))


def launcher(cluster: Cluster, params: LaunchRequest, user: User | None) -> User | None:
    """Return on whose behalf a launch runs. The panel restarts a model for its earlier owner."""
    if user or not params.relaunch:
        return user
    earlier = relaunching.find(cluster, params)
    return earlier.owner if earlier else None


def likely_nodes(cluster: Cluster, params: LaunchRequest, user: User | None) -> list[str]:
    """Return where a launch would go, if anybody else has a claim in the cluster.

    The launch chooses again once it has read the nodes, and says why if it can go nowhere.
    """
    stored = queries.named(params.recipe)
    if not (stored and claims.on(cluster, node_names(cluster), user)):
        return []
    try:
        recipe = read_recipe(stored.text)
        values = secrets.values_for(stored.text)
        chosen = place_launch(cluster, user, params, recipe, params.overrides, (), values)
        return list(chosen.group.nodes)
    except Problem:
        return []
