"""Looks for a launch's image and weights: on its nodes, then on the other members, then on the hub."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.conf import settings

from cluster.facts.node import NodeFacts
from cluster.facts.raw import Output, Raw
from cluster.results import Problem
from cluster.serving import fence, site, weights
from cluster.serving.plan import LaunchPlan
from cluster.serving.preflight import loaders
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.serving.stock import Need, Stock, need_of, supplied
from cluster.text import listed
from tasks import secrets
from tasks.flows.parts import store
from tasks.flows.parts.containers import Docker
from tasks.flows.parts.ranks import Ranks
from tasks.remote.node import Remote
from tasks.run import Run


def look(service: Service, remote: Remote) -> Site:
    here, raw = Ranks.on(remote), remote.gather(site.request(service) | fence.REQUEST)
    folders = [weights.folder_on(raw, one.name) for one in service.weights if weights.is_repository(one.name)]
    sizes = store.ask(remote, "read its cache", "shelf.measure", cache=weights.cache_of(raw), folders=folders)
    raw |= Raw(commands={weights.MEASURED: Output(0, json.dumps(sizes))})
    image_id, image = (here.docker or Docker.on(remote)).find(service.image) if service.image else ("", "")
    return Site(NodeFacts(remote.name, raw), here.found, image_id, image)


def hub_access(run: Run) -> dict[str, Any]:
    if token := secrets.value_of(secrets.HF_TOKEN):
        run.recorder.hide(token)
    return {"hub": settings.HUB_URL.rstrip("/"), "token": token}


def take(run: Run, plan: LaunchPlan, ranks: dict[str, Site]) -> Stock:
    service, sites = plan.service, dict(ranks)
    needs = [need_of(service, one, loaders(plan), sites) for one in supplied(service)]
    bare = [node for node in ranks if service.image and not ranks[node].image_id]
    if bare or any(need.lacking for need in needs):
        sites |= run.attempt("", lambda remote: look(service, remote), [n for n in run.nodes if n not in ranks])[0]
        needs = [need_of(service, need.wanted, need.nodes, sites) for need in needs]
    needs = [need if need.snapshot else from_hub(run, need, list(sites)) for need in needs]

    def weigh(remote: Remote) -> Any:
        image = sites[remote.name].image or service.image
        return store.ask(remote, "ask Docker", "shelf.weigh_image", Docker.on(remote).root, image=image)

    holder = [node for node in sites if sites[node].image_id][:1]
    rooms = run.attempt("", weigh, bare + holder if bare and holder else [])[0]
    size = max((room["size"] for room in rooms.values()), default=0)
    return Stock(sites, needs, size, {node: rooms[node] for node in bare if node in rooms})


def from_hub(run: Run, need: Need, members: Sequence[str]) -> Need:
    """One member with a way to the hub is enough. A node that loads the model is asked first."""
    name, access = need.wanted.name, hub_access(run)

    def describe(remote: Remote) -> Any:
        return store.ask(
            remote, f"ask the hub for {name}", "hub.describe", model=name, revision=need.revision, **access
        )

    first = need.lacking[0]
    listings, failed = run.attempt("", describe, [first])
    if failed and failed[first].result.check != "storage.refused":
        listings = run.attempt("", describe, [node for node in members if node != first])[0]
    if not listings:
        return replace(need, refusal=failed[first].result)
    node, listing = next(iter(listings.items()))
    snapshot = weights.offered(listing, need.wanted)
    if snapshot.faults:
        summary, fix = f"On the hub, {listed(snapshot.faults[:3])}.", "Check the model's name and quantisation."
        return replace(need, refusal=Problem("storage.refused", summary, fix).result)
    return replace(need, snapshot=snapshot, downloader=node)
