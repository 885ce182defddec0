"""Looks for a launch's image and weights: on its nodes, then on the other members, then on the hub."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.results import Problem
from cluster.serving import node_launch_facts, weights
from cluster.serving.artifacts import revisions
from cluster.serving.artifacts.inventory import (
    ArtifactInventory,
    Need,
    loaders,
    need_of,
    repositories,
    supplied,
)
from cluster.serving.engines.base import Weights
from cluster.serving.launch import builds, rank_firewall
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.runtime import docker
from cluster.serving.service.service import Service
from cluster.text import listed
from tasks.jobs.run import Run
from tasks.recipes import secrets
from tasks.remote.node import Remote
from tasks.serving.artifacts import store_client
from tasks.serving.runtime.containers import Docker
from tasks.serving.runtime.ranks import Ranks

Sites = dict[str, NodeLaunchFacts]
BRIEF_SECONDS, PATIENT_SECONDS = (
    3,
    3600,
)  # for a hub that is busy: while other jobs wait, and while they need not


def look(service: Service, remote: Remote) -> NodeLaunchFacts:
    here = Ranks.on(
        remote
    )  # before the ports, so that one held by a rank or proxy that is stopping has an owner
    raw = remote.gather(node_launch_facts.request(service) | rank_firewall.REQUEST)
    folders = [weights.folder_on(raw, one.name) for one in repositories(service)]
    places: dict[str, Any] = {
        "cache": weights.cache_of(raw),
        "copies": service.engine.weights_copy_at(service.env),
    }
    sizes = store_client.ask(
        remote, "read its cache", "local_cache.measure", folders=folders, **places
    )
    raw |= Raw(commands={weights.MEASURED: Output(0, json.dumps(sizes))})
    image_id, image = (
        (here.docker or Docker.on(remote)).find(service.image) if service.image else ("", "")
    )
    return NodeLaunchFacts(
        NodeFacts(remote.name, raw), here.found, image_id, image, tuple(here.proxied)
    )


def hub_access(run: Run) -> dict[str, Any]:
    token = secrets.value_of(secrets.HF_TOKEN)
    if token:
        run.recorder.hide(token)
    return {"hub": settings.HUB_URL.rstrip("/"), "token": token}


def take(
    run: Run, service: Service, ranks: Sites, earlier: ArtifactInventory | None = None
) -> ArtifactInventory:
    """Returns what the ranks need and who holds it. `ranks` are in their order. `earlier` has chosen the commits."""
    chosen = {need.wanted: need for need in earlier.needs if need.snapshot} if earlier else {}
    sites = _with_one_build(run, service, ranks)
    needs = _needs(service, list(ranks), sites, chosen)
    if _without_image(service, ranks, sites) or any(need.lacking for need in needs):
        others = run.attempt(
            "", partial(look, service), [node for node in run.nodes if node not in ranks]
        )[0]
        sites = _with_one_build(run, service, ranks | others)
        needs = _needs(service, list(ranks), sites, chosen)
    commits: dict[str, str] = {}
    for index, need in enumerate(needs):
        key = revisions.key_of(service, need.wanted)
        known = commits.get(key) or _commit_of(chosen.get(need.wanted))
        if known and known != _commit_of(need):  # two parts of one revision come from one commit
            need = need_of(service, need.wanted, need.nodes, sites, known)
        if not need.snapshot and (before := chosen.get(need.wanted)) and before.downloader in sites:
            need = replace(need, snapshot=before.snapshot, downloader=before.downloader)
        needs[index] = need = need if need.snapshot else _from_hub(run, service, need, sites, known)
        commits |= {key: need.snapshot.commit} if need.snapshot else {}
    refused = {revisions.key_of(service, need.wanted) for need in needs if need.refusal}
    commits = {key: commit for key, commit in commits.items() if key not in refused}
    sites = {node: replace(one, commits=commits) for node, one in sites.items()}
    bare = _without_image(service, ranks, sites)
    return ArtifactInventory(sites, needs, *_image_room(run, service, sites, bare), bare)


def _commit_of(need: Need | None) -> str:
    return need.snapshot.commit if need and need.snapshot else ""


def _needs(
    service: Service, nodes: Sequence[str], sites: Sites, chosen: Mapping[Weights, Need]
) -> list[Need]:
    loading = loaders(service, nodes)
    return [
        need_of(service, one, loading, sites, _commit_of(chosen.get(one)))
        for one in supplied(service)
    ]


def _without_image(service: Service, ranks: Sites, sites: Sites) -> tuple[str, ...]:
    return tuple(node for node in ranks if service.image and not sites[node].image_id)


def _with_one_build(run: Run, service: Service, sites: Sites) -> Sites:
    """Returns the sites, of which only those that hold the build to run count as holding the image."""
    image, pinned = service.image, service.pinned_image_id
    if not image or (
        builds.agree(list(sites.values()), pinned) and not (pinned and _lacks_image(sites))
    ):
        return sites
    names = list(filter(None, dict.fromkeys((image, docker.copy_name(image), pinned))))

    def read(remote: Remote) -> list[builds.Held]:
        asked: dict[str, Any] = {"names": names, "pattern": builds.own_name(image, "*")}
        found = store_client.ask(
            remote, "ask Docker", "images.list_builds", Docker.on(remote).root, **asked
        )
        return [builds.Held(*one) for one in found]

    return builds.settled(sites, run.each("", read, sites), pinned)


def _lacks_image(sites: Sites) -> bool:
    return not all(one.image_id for one in sites.values())


def _image_room(
    run: Run, service: Service, sites: Sites, bare: Sequence[str]
) -> tuple[int, dict[str, Any]]:
    """Returns the image's size, and the room that Docker has on each node that lacks it."""

    def weigh(remote: Remote) -> Any:
        image = sites[remote.name].image or service.image
        return store_client.ask(
            remote, "ask Docker", "images.weigh_image", Docker.on(remote).root, image=image
        )

    holder = [node for node in sites if sites[node].image_id][:1]
    rooms = run.attempt("", weigh, [*bare, *holder] if bare and holder else [])[0]
    size = max((rooms[node]["size"] for node in holder if node in rooms), default=0)
    return size, {node: rooms[node] for node in bare if node in rooms}


def _from_hub(run: Run, service: Service, need: Need, sites: Sites, commit: str) -> Need:
    """Returns the need with what the hub offers. One member with a way there is enough, and a loader is asked first."""
    name, patience = need.wanted.name, BRIEF_SECONDS if run.has_deadline else PATIENT_SECONDS
    asked: dict[str, Any] = hub_access(run) | {
        "model": name,
        "revision": commit or need.revision,
        "patience": patience,
    }

    def describe(remote: Remote) -> Any:
        return store_client.ask(
            remote, f"ask the hub for {name}", "hub.describe", timeout=patience + 120, **asked
        )

    first = need.lacking[0]
    listings, failed = run.attempt("", describe, [first])
    if failed and failed[first].result.check == "storage.unreachable":
        listings = run.attempt("", describe, [node for node in sites if node != first])[0]
    if not listings:
        return replace(need, refusal=failed[first].result)
    node, listing = next(iter(listings.items()))
    snapshot = weights.offered(listing, need.wanted)
    if snapshot.faults:
        summary, fix = (
            f"On the hub, {listed(snapshot.faults[:3])}.",
            "Check the model's name and quantisation.",
        )
        return replace(need, refusal=Problem("storage.refused", summary, fix).result)
    held = need_of(
        service, need.wanted, need.nodes, sites, snapshot.commit
    )  # a pinned download leaves no ref
    return held if held.snapshot else replace(need, snapshot=snapshot, downloader=node)
