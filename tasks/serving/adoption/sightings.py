"""Stores the engines that were seen on nodes, and lists the models that nobody has adopted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from cluster import pubsub
from cluster.models.gateway import Alias
from cluster.models.nodes import Cluster, Node
from cluster.models.recipes import Recipe
from cluster.models.serving import LIVE, Deployment, Sighting
from cluster.results import Problem, Result
from cluster.serving.adoption import findings
from cluster.serving.adoption.found import Found, free_name, models_of
from cluster.serving.adoption.members import Member, Seen
from tasks import intervals
from tasks.jobs.run import Run
from tasks.serving.adoption import survey

SHOWN_FOR = timedelta(seconds=max(300, 3 * intervals.ENGINES))
LOOKED_BACK = 50  # adopted deployments, for the name that a model had


@transaction.atomic
def store(node: Node, members: Sequence[Member], at: datetime) -> None:
    """Store what a look that began at that time has seen, unless a later look is stored."""
    processes = [member.model_dump(mode="json", exclude_defaults=True) for member in members]
    stored = Sighting.objects.filter(node=node).first()
    if stored and stored.at >= at:
        return
    Sighting.objects.update_or_create(node=node, defaults={"processes": processes, "at": at})
    if processes != (stored.processes if stored else []):
        transaction.on_commit(pubsub.publish)


def look(run: Run, step: str, nodes: Iterable[str]) -> tuple[list[Seen], dict[str, Problem]]:
    """Read these nodes now, and store that. Return their engines, and the nodes that failed."""
    began = timezone.now()
    by_node, failed = run.attempt(step, survey.read, nodes)
    for name, seen in by_node.items():
        store(run.nodes[name], [one.member for one in seen], began)
    return [one for seen in by_node.values() for one in seen], failed


def strangers(cluster: Cluster) -> list[Found]:
    """Return the models that were lately seen on nodes that answer, and are not adopted."""
    lately = Sighting.objects.filter(node__cluster=cluster, at__gt=timezone.now() - SHOWN_FOR)
    rows = lately.exclude(node__vitals__trouble__gt="").values_list("processes", flat=True)
    return unadopted(cluster, [Member.model_validate(one) for row in rows for one in row])


def unadopted(cluster: Cluster, members: Sequence[Member]) -> list[Found]:
    """Return the models that are not adopted, each under the name that it would get."""
    models = models_of(members)
    if not models:
        return []
    ours = [found_of(deployment) for deployment in live(cluster)]
    models = [found for found in models if not any(map(found.is_same_as, ours))]
    return _named(cluster, models) if models else []


def live(cluster: Cluster) -> list[Deployment]:
    return list(cluster.deployments.filter(state__in=LIVE, adoption__isnull=False))


def found_of(deployment: Deployment) -> Found:
    """Return an adopted deployment's processes, as they were when it was adopted."""
    members = (deployment.adoption or {})["members"]
    return Found(tuple(map(Member.model_validate, members)), deployment.recipe)


def earlier_runs(cluster: Cluster, found: Found) -> list[Deployment]:
    """Return the ended deployments of which this model is a later start, newest first."""
    ended = cluster.deployments.filter(adoption__isnull=False).exclude(state__in=LIVE)
    return [row for row in ended[:LOOKED_BACK] if found.is_same_as(found_of(row))]


def _named(cluster: Cluster, models: list[Found]) -> list[Found]:
    """Give each model the name that it had before, or else one that leads to no other model."""
    stored = (*Recipe.objects.values_list("name"), *Alias.objects.values_list("name"))
    taken = {name.lower() for (name,) in stored}
    running = Deployment.objects.filter(state__in=LIVE).values_list("recipe", "model")
    in_use = {(name.lower(), model) for name, model in running}
    named = []
    for found in models:
        others = {name for name, model in in_use if not found.is_copy_of(model)}
        last = next(iter(earlier_runs(cluster, found)), None)
        former = last.recipe if last else ""
        keeps_name = former and former.lower() not in others
        name = former if keeps_name else free_name(found.name, taken | others)
        in_use.add((name.lower(), found.model))
        named.append(replace(found, name=name, has_died=_is_left_of(found, last)))
    return named


def _is_left_of(found: Found, ended: Deployment | None) -> bool:
    if ended is None or ended.state != Deployment.State.FAILED:
        return False
    return found.shares_a_process_with(found_of(ended))


def with_causes(
    run: Run, results: Sequence[Result], leaving: Sequence[Deployment] = ()
) -> list[Result]:
    """Return the results, with the model named that takes a node's memory, port or GPU."""
    explained = list(filter(findings.is_explained_by_a_model, results))
    if not explained:
        return list(results)
    # All nodes, since a worker is named after its model's first node.
    silent = run.cluster.nodes.filter(vitals__trouble__gt="").values_list("name", flat=True)
    began = timezone.now()
    seen, _ = run.attempt("", lambda node: survey.glance(node, ()), run.nodes.keys() - set(silent))
    for name, members in seen.items():
        store(run.nodes[name], members, began)
    others = unadopted(run.cluster, [one for members in seen.values() for one in members])
    ours = [found_of(deployment) for deployment in live(run.cluster) if deployment not in leaving]
    return [
        findings.with_cause(result, run.cluster.name, others, ours)
        if result in explained
        else result
        for result in results
    ]
