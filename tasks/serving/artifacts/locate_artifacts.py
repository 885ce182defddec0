"""Looks for a launch's image and weights: on its nodes, on the others, then on Hugging Face."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from django.conf import settings

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.results import Result
from cluster.serving import node_launch_facts, weights
from cluster.serving.artifacts import revisions
from cluster.serving.artifacts.inventory import (
    ArtifactInventory,
    Need,
    loaders,
    managed_repositories,
    need_of,
    repositories,
)
from cluster.serving.engines.base import Weights
from cluster.serving.launch import image_builds, rank_firewall
from cluster.serving.node_launch_facts import NodeLaunchFacts, Reports
from cluster.serving.runtime import docker
from cluster.serving.service.service import Service
from cluster.text import listed
from tasks.jobs.output import Json
from tasks.jobs.run import Run
from tasks.recipes import secrets
from tasks.remote.node import Remote
from tasks.serving.artifacts import store_client
from tasks.serving.artifacts.store_client import ask_docker
from tasks.serving.runtime.containers import Docker
from tasks.serving.runtime.ranks import Ranks

# How long to wait for a busy hub: while other jobs wait too, and while they need not.
BRIEF_SECONDS = 3
PATIENT_SECONDS = 3600


def read_node(service: Service, remote: Remote) -> NodeLaunchFacts:
    # Before the ports, so that one held by a rank or proxy that is stopping has an owner.
    here = Ranks.on(remote)
    raw = remote.gather(node_launch_facts.request(service) | rank_firewall.REQUEST)
    folders = [weights.folder_on(raw, model.name) for model in repositories(service)]
    cache = weights.cache_of(raw)
    copies = service.engine.weights_copy_at(service.env)
    sizes = store_client.ask(
        remote, "read its cache", "local_cache.measure", folders=folders, cache=cache, copies=copies
    )
    raw |= Raw(commands={weights.MEASURED: Output(0, json.dumps(sizes))})
    image_id, image = (
        (here.docker or Docker.on(remote)).find(service.image) if service.image else ("", "")
    )
    return NodeLaunchFacts(
        NodeFacts(remote.name, raw), here.found, image_id, image, tuple(here.proxied)
    )


def hub_access(run: Run, model: str) -> dict[str, Any]:
    token = secrets.value_of(secrets.HF_TOKEN)
    if token:
        run.recorder.hide(token)
    return {"hub": settings.HUB_URL.rstrip("/"), "token": token, "model": model}


def take_inventory(
    run: Run,
    service: Service,
    nodes: Sequence[str],
    step: str = "",
    earlier: ArtifactInventory | None = None,
) -> ArtifactInventory:
    """Return what the launch needs and who holds it. Changes nothing.

    `nodes` are in the order of their ranks. `earlier` has already chosen the commits.
    """
    chosen = {need.wanted: need for need in earlier.needs if need.snapshot} if earlier else {}
    read = partial(read_node, service)
    own = run.each(step, read, nodes)
    reports = _with_one_build(run, service, own)
    needs = _needs(service, nodes, reports, chosen)
    if _without_image(service, nodes, reports) or any(need.lacking for need in needs):
        others = run.attempt("", read, [node for node in run.nodes if node not in own])[0]
        reports = _with_one_build(run, service, own | others)
        needs = _needs(service, nodes, reports, chosen)
    commits: dict[str, str] = {}
    for index, need in enumerate(needs):
        key = revisions.key_of(service, need.wanted)
        before = chosen.get(need.wanted)
        known = commits.get(key) or _commit_of(before)
        if known and known != need.commit:  # two parts of one revision come from one commit
            need = need_of(service, need.wanted, need.nodes, reports, known)
        if not need.snapshot and before and before.downloader in reports:
            need = replace(need, snapshot=before.snapshot, downloader=before.downloader)
        if not need.snapshot:
            need = _from_hub(run, service, need, reports, known)
        if need.snapshot:
            commits[key] = need.commit
        needs[index] = need
    refused = {revisions.key_of(service, need.wanted) for need in needs if need.refusal}
    commits = {key: commit for key, commit in commits.items() if key not in refused}
    reports = {node: replace(report, commits=commits) for node, report in reports.items()}
    bare = _without_image(service, nodes, reports)
    return ArtifactInventory(reports, needs, *_image_disks(run, service, reports, bare), bare)


def _commit_of(need: Need | None) -> str:
    return need.commit if need else ""


def _needs(
    service: Service, nodes: Sequence[str], reports: Reports, chosen: Mapping[Weights, Need]
) -> list[Need]:
    loading = loaders(service, nodes)
    return [
        need_of(service, wanted, loading, reports, _commit_of(chosen.get(wanted)))
        for wanted in managed_repositories(service)
    ]


def _without_image(service: Service, nodes: Sequence[str], reports: Reports) -> tuple[str, ...]:
    return tuple(node for node in nodes if service.image and not reports[node].image_id)


def _with_one_build(run: Run, service: Service, reports: Reports) -> Reports:
    """Return the reports, with the image counted as held only where it is the build to run."""
    image, pinned = service.image, service.pinned_image_id
    all_hold = all(report.image_id for report in reports.values())
    if not image or (
        image_builds.agree(list(reports.values()), pinned) and (all_hold or not pinned)
    ):
        return reports
    names = list(filter(None, dict.fromkeys((image, docker.copy_name(image), pinned))))
    pattern = image_builds.own_name(image, "*")

    def read(remote: Remote) -> list[image_builds.Held]:
        rows = ask_docker(remote, "ask Docker", "images.list_builds", names=names, pattern=pattern)
        return [image_builds.Held(*row) for row in rows]

    return image_builds.with_chosen_build(reports, run.each("", read, reports), pinned)


def _image_disks(
    run: Run, service: Service, reports: Reports, bare: Sequence[str]
) -> tuple[int, dict[str, Any]]:
    """Return the image's size, and the room that Docker has on each node that lacks it."""

    def weigh(remote: Remote) -> Any:
        image = reports[remote.name].image or service.image
        return ask_docker(remote, "ask Docker", "images.measure_image", image=image)

    holder = [node for node in reports if reports[node].image_id][:1]
    disks = run.attempt("", weigh, [*bare, *holder] if bare and holder else [])[0]
    size = max((disks[node]["size"] for node in holder if node in disks), default=0)
    return size, {node: disks[node] for node in bare if node in disks}


def _from_hub(run: Run, service: Service, need: Need, reports: Reports, commit: str) -> Need:
    """Return the need with what the hub offers.

    One node that reaches the hub is enough, and one that loads the model is asked first.
    """
    name = need.wanted.name
    patience = BRIEF_SECONDS if run.has_deadline else PATIENT_SECONDS
    asked: Json = hub_access(run, name) | {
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
        listings = run.attempt("", describe, [node for node in reports if node != first])[0]
    if not listings:
        return replace(need, refusal=failed[first].result)
    node, listing = next(iter(listings.items()))
    snapshot = weights.offered(listing, need.wanted)
    if snapshot.faults:
        summary = f"On the hub, {listed(snapshot.faults[:3])}."
        fix = "Check the model's name and quantisation."
        return replace(need, refusal=Result("storage.refused", "fail", (), summary, fix))
    # A pinned download leaves no ref.
    held = need_of(service, need.wanted, need.nodes, reports, snapshot.commit)
    return held if held.snapshot else replace(need, snapshot=snapshot, downloader=node)
