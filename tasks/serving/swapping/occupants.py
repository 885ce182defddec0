"""Decides which models a launch replaces, and what forbids that. It contacts no node."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.db.models import Q

from cluster.models.nodes import Cluster
from cluster.models.serving import LIVE, Deployment
from cluster.results import Problem, Result
from cluster.serving.node_launch_facts import NodeLaunchFacts, Reports
from cluster.serving.route import Route
from cluster.serving.swapping import freed
from cluster.text import listed
from tasks.jobs import claims
from tasks.jobs.kind import node_names
from tasks.serving.launch_request import LaunchRequest

CHECK = "launch.replace"
Place = Callable[[Sequence[str], Collection[str]], Route]  # takes named nodes, and nodes to avoid


def on(cluster: Cluster, nodes: Collection[str]) -> list[Deployment]:
    """Return the running models that have any of these nodes, oldest first."""
    live = cluster.deployments.filter(state__in=LIVE).select_related("health", "owner")
    return [model for model in live.order_by("pk") if model.is_on_any(nodes)]


def place_instead(
    cluster: Cluster, params: LaunchRequest, person: User | None, place: Place
) -> Route:
    """Choose the nodes of a replace that names none. Raise rather than choose among models."""
    nodes = set(node_names(cluster))
    live = on(cluster, nodes)
    meant = _meant(cluster, params, person, live)
    theirs = {node for model in meant for node in model.nodes}
    others = {node for model in live for node in model.nodes} - theirs
    chosen = place((), nodes - theirs)
    if not others.isdisjoint(chosen.group.nodes):
        chosen = place((), others)
    taken = chosen.group.nodes
    if not meant and not others.isdisjoint(taken):
        meant = live
    if len(meant) > 1 and not all(model.is_on_any(taken) for model in meant):
        where = listed(f"{model} on {listed(model.nodes)}" for model in meant)
        summary = f"It is not clear which model to replace: {where}."
        raise Problem(CHECK, summary, "Name the nodes to launch on.")
    # The same first node keeps the endpoint's address.
    same = [model.nodes for model in meant if set(model.nodes) == set(taken)]
    return place(same[0], ()) if same else chosen


def _meant(
    cluster: Cluster, params: LaunchRequest, person: User | None, live: list[Deployment]
) -> list[Deployment]:
    """Return the recipe's own copies, or else other schedules' models, or else any that may go."""
    own = [model for model in live if is_same_recipe(model, params.recipe)]
    free = [model for model in live if not model.pinned and not claims.of_model(model, person)]
    scheduled = scheduled_recipes(cluster) if params.automatic == "schedule" else []
    return own or [model for model in live if model.recipe in scheduled] or free


def scheduled_recipes(cluster: Cluster) -> list[str]:
    return list(cluster.schedules.exclude(recipe="").values_list("recipe", flat=True))


def is_same_recipe(model: Deployment, recipe: str) -> bool:
    return model.recipe.lower() == recipe.strip().lower()


def obstacles(cluster: Cluster, params: LaunchRequest, nodes: Collection[str]) -> list[Result]:
    """Return what forbids replacing the models on these nodes, other than people's claims."""
    models = on(cluster, nodes)
    results = []
    if params.automatic:
        results += against_automatic(cluster, nodes, models)
    for model in models:
        if params.automatic == "request" and not model.load_on_request:
            summary = f"{model} holds the nodes, and does not load on request."
            results.append(_refusal(model, summary, "Stop it, or replace it by hand."))
        if not can_come_back(model) and not params.allow_no_return:
            summary = f"{model} would not come back if the launch failed. {model.why_no_relaunch()}"
            refusal = _refusal(model, summary, "Stop it first, or allow a replace with no return.")
            results.append(replace(refusal, check="launch.no_return"))
    return results


def against_automatic(
    cluster: Cluster, nodes: Collection[str], models: Sequence[Deployment]
) -> list[Result]:
    """Return the pins and reservations, whoever made them, that keep the panel off these nodes."""
    waiting = cluster.deployments.filter(health__restart_at__isnull=False, pinned=True)
    pinned = [model for model in (*models, *waiting) if model.pinned and model.is_on_any(nodes)]
    touched = {*nodes, *(node for model in models for node in model.nodes)}
    return [
        *(_refusal(model, f"{model} is pinned.", "Unpin it on its page.") for model in pinned),
        *(
            Result(CHECK, "fail", claim.result.nodes, claim.result.summary, "Wait until it ends.")
            for claim in claims.reserved(cluster, touched, None)
        ),
    ]


def can_come_back(model: Deployment) -> bool:
    return not model.why_no_relaunch()


def without_return(cluster: Cluster) -> list[Deployment]:
    """Return the running models that a failed replace could not bring back."""
    live = cluster.deployments.filter(state__in=LIVE).select_related("source")
    return [model for model in live if not can_come_back(model)]


def _refusal(model: Deployment, summary: str, fix: str) -> Result:
    return Result(CHECK, "fail", tuple(model.nodes), summary, fix, subject=model.recipe)


def former_key(cluster: Cluster, recipe: str) -> str:
    """Return the API key of the recipe's last launch, unless a person has stopped that."""
    launched = cluster.deployments.filter(recipe__iexact=recipe, adoption__isnull=True)
    served = launched.filter(health__isnull=False)
    last = served.values("pk")[:1]
    goes_on = Q(state__in=LIVE) | Q(standby=True) | Q(replaced_by__isnull=False)
    model = served.filter(goes_on, pk__in=last).first()
    return model.api_key if model else ""


def as_if_gone(reports: Reports, models: Sequence[Deployment]) -> dict[str, NodeLaunchFacts]:
    """Return the nodes' reports as they would be without these models."""
    return {
        node: freed.without(report, [_leaving(one, node) for one in models if node in one.nodes])
        for node, report in reports.items()
    }


def _leaving(model: Deployment, node: str) -> freed.Leaving:
    head = model.ranks[0]
    port = urlsplit(model.local_url).port if node == head["node"] else None
    share = freed.share_of(head.get("engine", ""), head["argv"])
    return freed.Leaving(model.ranks_by_node[node]["container"], port, share)
