"""Which nodes a job would disturb, and so whose claims stand in its way."""

from collections.abc import Iterable
from contextlib import suppress

from django.contrib.auth.models import User
from django.db.models import Q

from cluster.models.nodes import Cluster
from cluster.models.recipes import Recipe
from cluster.models.serving import LIVE, Deployment
from cluster.recipes.recipe import read_recipe
from cluster.results import Problem
from tasks.jobs import claims
from tasks.jobs.claims import Claim
from tasks.kinds import Apply, Discover, Enrol, Launch, Params, Remove, Rollback, Stop, Validate
from tasks.kinds.benchmarks import Bench
from tasks.kinds.keys import InstallKey
from tasks.kinds.repair import Repair
from tasks.kinds.running import Clear
from tasks.kinds.storage import DeleteModel, Download
from tasks.recipes import secrets
from tasks.serving import placement, relaunching


def claims_against(cluster: Cluster, params: Params, user: User | None) -> list[Claim]:
    if isinstance(params, Stop):
        return _against_stop(cluster, params, user)
    if (
        params.tidies and user
    ):  # the panel's own are owed to whoever has the claim; a person's are not
        return claims.on(cluster, _tidied(cluster, params), user)
    if isinstance(params, Download):  # it is meant to run beside models, whoever's they are
        launch = Launch(recipe=params.recipe, nodes=params.nodes)
        return claims.reserved(cluster, nodes_of(cluster, launch, user), user)
    if isinstance(params, Launch) and params.relaunch and not user:
        earlier = relaunching.find(cluster, params)
        return claims.against_restart(earlier) if earlier else []
    nodes = nodes_of(cluster, params, user)
    return (
        claims.reserved(cluster, nodes, user)
        if isinstance(params, DeleteModel)
        else claims.on(cluster, nodes, user)
    )


def nodes_of(cluster: Cluster, params: Params, user: User | None) -> list[str]:
    """A changing job of a kind that is not named here disturbs the nodes that it names, or else all."""
    loads = isinstance(params, Validate) and params.full
    if not (params.exclusive or params.disturbs or loads) or isinstance(
        params, Discover | Enrol | InstallKey
    ):
        return []
    named = _members(cluster, getattr(params, "nodes", ()))
    match params:
        case Launch() if params.relaunch:
            earlier = relaunching.find(cluster, params)
            return earlier.nodes if earlier else []
        case Launch() if not params.nodes:
            return _placed(cluster, params, user)
        case Stop() | Bench():
            return [node for one in _copies(cluster, params) for node in one.nodes]
        case Remove():
            return _members(cluster, [params.node])
        case Repair():
            return _previewed(cluster, params.preview, "needed_on")
        case Apply() if params.preview:
            return _previewed(cluster, params.preview, "changed")
        case Rollback() if last := cluster.address_plans.exclude(change="").order_by("-pk").first():
            return list(last.changed_nodes)
    return named


def _members(cluster: Cluster, names: Iterable[str]) -> list[str]:
    wanted = {name.lower() for name in names}
    return [
        name
        for name in cluster.nodes.values_list("name", flat=True)
        if not wanted or name.lower() in wanted
    ]


def _tidied(cluster: Cluster, params: Params) -> list[str]:
    if isinstance(params, Clear):
        return [
            node for one in cluster.deployments.filter(pk=params.deployment) for node in one.nodes
        ]
    return _members(cluster, ())


def _previewed(cluster: Cluster, number: int, key: str) -> list[str]:
    output = cluster.jobs.filter(pk=number).values_list("output", flat=True).first() or {}
    return list(output[key]) if key in output else _members(cluster, ())


def _placed(cluster: Cluster, params: Launch, user: User | None) -> list[str]:
    """Where it would go. The launch looks again once it has read the nodes, and says why if it cannot go anywhere."""
    stored = Recipe.objects.filter(name__iexact=params.recipe.strip()).first()
    if stored and claims.on(cluster, _members(cluster, ()), user):
        busy = {node for one in cluster.deployments.filter(state__in=LIVE) for node in one.nodes}
        with suppress(Problem):
            recipe, values = read_recipe(stored.text), secrets.values_for(stored.text)
            return list(
                placement.place(
                    cluster, user, recipe, params.overrides, (), busy, values
                ).group.nodes
            )
    return []


def _copies(cluster: Cluster, params: Stop | Bench) -> list[Deployment]:
    """Those that the job means, of the running ones and those waiting to restart."""
    copies = cluster.deployments.filter(Q(state__in=LIVE) | Q(health__restart_at__isnull=False))
    named = set(_members(cluster, params.nodes))
    return [
        one
        for one in copies.filter(recipe__iexact=params.recipe.strip()).select_related("owner")
        if params.deployment in (None, one.pk) and named & set(one.nodes)
    ]


def _against_stop(cluster: Cluster, params: Stop, user: User | None) -> list[Claim]:
    """Anyone may stop their own model, even on nodes that another has reserved since."""
    recorded = cluster.deployments.filter(recipe__iexact=params.recipe.strip())
    copies = _copies(cluster, params)
    if not (copies or ((last := recorded.first()) and claims.is_same(last.owner, user))):
        return claims.reserved(
            cluster, _members(cluster, params.nodes), user
        )  # it removes ranks by name alone
    others = [one for one in copies if not claims.is_same(one.owner, user)]
    nodes = [node for one in others for node in one.nodes]
    return [claim for one in others for claim in claims.of_model(one, user)] + claims.reserved(
        cluster, nodes, user
    )
