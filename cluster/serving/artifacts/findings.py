"""Whether the nodes hold the image and the weights, and have the disk for what is to arrive."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cluster.results import Result
from cluster.serving import weights
from cluster.serving.artifacts import revisions
from cluster.serving.artifacts.inventory import (
    ArtifactInventory,
    Need,
    has_own_cache,
    need_of,
    repositories,
    supplied,
)
from cluster.serving.artifacts.transfers import amount
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.service.service import Service
from cluster.text import listed

SPARE_BYTES = 10**9
COPY_SHARE = 1.1  # DGPP's manual gives 82 GiB a rank for 306 GiB of files on four ranks
Sites = Mapping[str, NodeLaunchFacts]


def image_findings(
    service: Service, nodes: Sequence[str], stock: ArtifactInventory
) -> Iterator[Result]:
    image = service.image
    if not image:
        return
    lacking, holders = (
        stock.without_image,
        [node for node, site in stock.sites.items() if site.image_id],
    )
    others = [
        f"{_short(site.other_image_id)} on {node}"
        for node, site in stock.sites.items()
        if site.other_image_id
    ]
    own = next((one for one in service.recipe.supply if one.image == image), None)
    if not lacking:
        yield Result("launch.image", "pass", tuple(nodes), f"{image} is on {listed(nodes)}.")
    elif holders:
        summary = f"{image} is to be copied from {holders[0]} to {listed(lacking)}."
        differing = [node for node in lacking if stock.sites[node].other_image_id]
        if differing:
            build = _short(stock.sites[holders[0]].image_id)
            summary += (
                f" That name is another build on {listed(differing)}, and every rank must run"
                f" {build}."
            )
        yield Result("launch.image", "info", lacking, summary)
    elif service.pinned_image_id and (others or own):
        summary = (
            f"No member still holds the build of {image} that ran before,"
            f" {_short(service.pinned_image_id)}."
        )
        summary += f" That name is now {listed(others)}." * bool(others)
        fix = "Load that build on any member, or launch the recipe anew to run the present one."
        yield Result("launch.image", "fail", lacking, summary, fix)
    elif own:
        summary = f"No member holds {image}, which the recipe leaves to you."
        yield Result(
            "launch.image", "fail", lacking, summary, own.how or "Build or load it on any member."
        )
    else:
        source = f" as {service.image_source}" * (service.image_source != image)
        yield Result(
            "launch.image",
            "info",
            lacking,
            f"{image} is still to be pulled{source} for {listed(lacking)}.",
        )


def _short(image_id: str) -> str:
    return image_id.removeprefix("sha256:")[:12]


def model_findings(service: Service, need: Need, sites: Sites) -> Iterator[Result]:
    name, lacking, snapshot = need.wanted.name, need.lacking, need.snapshot
    for node in lacking:
        raw = sites[node].facts.raw
        commit = (
            snapshot.commit
            if snapshot
            else weights.commit_on(raw, need.wanted._replace(revision=need.revision))
        )
        there = commit in weights.commits_on(raw, need.wanted)
        if there and (faults := weights.snapshot_on(raw, need.wanted, commit).faults):
            summary = f"{name} is incomplete on {node}: {listed(faults[:3])}."
            yield Result(
                "launch.model_files", "info" if snapshot else "warn", (node,), summary, subject=name
            )
    if need.refusal and need.waits_for_hub:
        summary = f"{need.refusal.summary} It will be asked again."
        yield Result("launch.model", "info", lacking, summary, subject=name)
    elif need.refusal:
        yield _unobtainable(service, need, need.refusal, sites)
    elif snapshot and lacking:
        how = (
            f"downloaded on {need.downloader}"
            if need.downloader
            else f"copied from {need.holders[0]}"
        )
        size = amount(sum(file.size for file in snapshot.files))
        summary = (
            f"{name} ({size}, commit {snapshot.commit[:12]}) is to be {how}, for {listed(lacking)}."
        )
        yield Result("launch.model", "info", lacking, summary, subject=name)
    elif snapshot:
        summary = f"{name} is whole on {listed(need.nodes)}, at commit {snapshot.commit[:12]}."
        yield Result("launch.model", "pass", need.nodes, summary, subject=name)


def _unobtainable(service: Service, need: Need, refusal: Result, sites: Sites) -> Result:
    wanted, fix = need.wanted, refusal.fix
    offline = (
        service.env.get("HF_HUB_OFFLINE") == "1" or service.command.get("--offline") is not None
    )
    # The engine may have a token, a proxy or a mirror of its own.
    own_way = (
        refusal.check == "storage.unreachable" or {"HF_TOKEN", "HF_ENDPOINT"} & service.env.keys()
    )
    pinned = service.pinned_commits or revisions.needs_patchbay(service, wanted)
    cached = {
        commit for site in sites.values() for commit in weights.commits_on(site.facts.raw, wanted)
    }
    whole = [
        commit for commit in sorted(cached) if need_of(service, wanted, (), sites, commit).snapshot
    ]
    hope = bool(service.image and own_way and not (offline or pinned))
    summary = f"No member holds all of {wanted.name} at {need.revision[:40]}. {refusal.summary}"
    summary += f" {service.engine.label} will try to download it." * hope
    if service.pinned_commits:
        fix += (
            " A relaunch loads only the commit that ran before: launch the recipe anew for another."
        )
    elif whole:
        fix += f" To load a commit that is cached, pin it in the recipe: {listed(whole[:3])}."
    return Result(
        "launch.model", "warn" if hope else "fail", need.lacking, summary, fix, subject=wanted.name
    )


def pin_findings(service: Service, nodes: Sequence[str], sites: Sites) -> Iterator[Result]:
    """Yields a failure for each pinned model that Patchbay does not bring and the engine would not be led to."""
    for wanted in [] if supplied(service) else repositories(service):
        if not revisions.needs_patchbay(service, wanted):
            continue
        pinned = f"{wanted.name} is pinned to {revisions.revision_of(service, wanted)}"
        if has_own_cache(service):
            summary = (
                f"{pinned}, but {service.engine.label} chooses the commit in a cache that the"
                " recipe mounts."
            )
            fix = "Take that mount out of the recipe, or name the snapshot's path in its command."
            yield Result("launch.model", "fail", tuple(nodes), summary, fix)
        elif lacking := need_of(service, wanted, nodes, sites).lacking:
            summary = f"{pinned}, which is not whole on {listed(lacking)}."
            fix = "Download it there, or turn `distribution_config.models` on."
            yield Result("launch.model", "fail", lacking, summary, fix)


def disk_findings(service: Service, stock: ArtifactInventory) -> Iterator[Result]:
    """An image passes through the home folder as an archive. Pieces that have already arrived are not counted."""
    for node, site in stock.sites.items():
        home = weights.measured(site.facts.raw)
        if not home:
            continue
        due, free = Counter[int](), {home["device"]: home["free"]}
        arriving = [
            need.snapshot
            for need in stock.needs
            if need.snapshot and node in (*need.lacking, need.downloader)
        ]
        sizes = {
            file.digest or file.name: file.size for snapshot in arriving for file in snapshot.files
        }
        due[home["device"]] += sum(
            max(0, size - home["blobs"].get(digest, 0)) for digest, size in sizes.items()
        )
        room = stock.docker_rooms.get(node)
        if room:
            free[room["device"]] = room["free"]
            due[room["device"]] += stock.image_bytes
            due[home["device"]] += stock.image_bytes
        copies, copy = home.get("copies", {}), _copy_bytes(service, stock, node, home)
        if copy and not arriving and copies["largest"] > copy / COPY_SHARE**2:
            yield from _copy_may_be_there(service, node, copy, copies["free"])
            copy = 0
        elif copy:
            free[copies["device"]] = copies["free"]
            due[copies["device"]] += copy
        for device, size in (+due).items():
            summary = (
                f"{node} has {amount(free[device])} of disk free, and {amount(size)} is to arrive."
            )
            if copy and device == copies["device"]:
                summary += (
                    f" Of that, {amount(copy)} is the copy of its weights that"
                    f" {service.engine.label} writes."
                )
            if size + SPARE_BYTES > free[device]:
                fix = (
                    "Delete models on the Storage page, or images, until"
                    f" {amount(size + SPARE_BYTES)} is free."
                )
                yield Result("launch.disk", "fail", (node,), summary, fix)
            else:
                yield Result("launch.disk", "pass", (node,), summary)


def _copy_bytes(service: Service, stock: ArtifactInventory, node: str, home: dict[str, Any]) -> int:
    """Returns the size of the copy of its weights that the node's rank writes, or 0 if it writes none."""
    main = stock.main_need(service)
    if "copies" not in home or (main and node not in main.nodes):
        return 0
    files = main.snapshot.weight_bytes * COPY_SHARE if main and main.snapshot else 0
    return int(max(files, (service.recipe.geometry.size_gib or 0) * 2**30) / service.nodes)


def _copy_may_be_there(service: Service, node: str, size: int, free: int) -> Iterator[Result]:
    """A copy is named by a hash that only the engine can work out, so one of the right size may be another model's."""
    if size + SPARE_BYTES > free:
        folder, label = service.engine.weights_copy_at(service.env), service.engine.label
        summary = (
            f"{node} has {amount(free)} of disk free. Unless {folder} holds this model's copy"
            " already, "
        )
        fix = f"Delete the copies of other models in {folder}, or models on the Storage page."
        yield Result(
            "launch.disk",
            "warn",
            (node,),
            f"{summary}{label} will write {amount(size)} there.",
            fix,
        )
