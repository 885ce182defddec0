"""Whether the nodes hold the image and the weights, and have the disk for what is to arrive."""

from collections import Counter
from collections.abc import Iterator, Mapping

from cluster.results import Result
from cluster.serving import weights
from cluster.serving.plan import LaunchPlan
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.serving.stock import Need, Stock
from cluster.serving.transfers import amount
from cluster.text import listed

SPARE_BYTES = 10**9
Sites = Mapping[str, Site]


def image_findings(plan: LaunchPlan, stock: Stock) -> Iterator[Result]:
    if not (image := plan.service.image):
        return
    ids = {rank.node: stock.sites[rank.node].image_id for rank in plan.ranks}
    holders = [node for node, site in stock.sites.items() if site.image_id]
    own = next((one for one in plan.service.recipe.supply if one.image == image), None)
    if not (lacking := tuple(node for node in ids if not ids[node])):
        yield Result("launch.image", "pass", tuple(ids), f"{image} is on {listed(ids)}.")
    elif holders:
        yield Result(
            "launch.image", "info", lacking, f"{image} is to be copied from {holders[0]} to {listed(lacking)}."
        )
    elif own:
        summary = f"No member holds {image}, which the recipe leaves to you."
        yield Result("launch.image", "fail", lacking, summary, own.how or "Build or load it on any member.")
    else:
        yield Result("launch.image", "info", lacking, f"{image} is still to be pulled for {listed(lacking)}.")
    yield from unequal_images(image, ids)


def unequal_images(image: str, ids: Mapping[str, str]) -> list[Result]:
    if len({found for found in ids.values() if found}) < 2:
        return []
    builds = listed(f"{found.removeprefix('sha256:')[:12]} on {node}" for node, found in ids.items() if found)
    fix = "If the ranks fail to connect, pull it again on each node, or pin it by digest."
    return [Result("launch.image_ids", "warn", tuple(ids), f"{image} is not one build: {builds}.", fix)]


def model_findings(service: Service, need: Need, sites: Sites) -> Iterator[Result]:
    name, lacking, snapshot = need.wanted.name, need.lacking, need.snapshot
    for node in need.nodes:
        raw = sites[node].facts.raw
        commit, commits = weights.commit_on(raw, need.wanted), weights.commits_on(raw, need.wanted)
        if commit in commits and (faults := weights.snapshot_on(raw, need.wanted, commit).faults):
            summary = f"{name} is incomplete on {node}: {listed(faults[:3])}."
            yield Result("launch.model_files", "info" if snapshot else "warn", (node,), summary)
        elif commits and commit not in commits and commit != need.wanted.revision:
            summary = f"On {node}, refs/{need.ref} of {name} names {commit[:12]}, which is not there."
            mended = f" It will be set to {snapshot.commit[:12]}." if snapshot else ""
            yield Result("launch.model_ref", "info" if snapshot else "warn", (node,), summary + mended)
    if need.refusal:
        offline = service.env.get("HF_HUB_OFFLINE") == "1" or service.command.get("--offline") is not None
        # The engine may have a token, a proxy or a mirror of its own.
        own_way = need.refusal.check == "storage.unreachable" or {"HF_TOKEN", "HF_ENDPOINT"} & service.env.keys()
        hope = bool(service.image and own_way and not offline)
        summary = f"No member holds all of {name}. {need.refusal.summary}"
        summary += f" {service.engine.label} will try to download it." * hope
        yield Result("launch.model", "warn" if hope else "fail", lacking, summary, need.refusal.fix)
    elif snapshot and lacking:
        how = f"downloaded on {need.downloader}" if need.downloader else f"copied from {need.holders[0]}"
        size = amount(sum(file.size for file in snapshot.files))
        yield Result("launch.model", "info", lacking, f"{name} ({size}) is to be {how}, for {listed(lacking)}.")
    else:
        yield Result("launch.model", "pass", need.nodes, f"{name} is whole on {listed(need.nodes)}.")


def disk_findings(stock: Stock) -> Iterator[Result]:
    """An image passes through the home folder as an archive. Pieces that have already arrived are not counted."""
    for node, site in stock.sites.items():
        if not (home := weights.measured(site.facts.raw)):
            continue
        due, free = Counter[int](), {home["device"]: home["free"]}
        for need in stock.needs:
            if need.snapshot and node in (*need.lacking, need.downloader):
                left = (max(0, file.size - home["blobs"].get(file.digest, 0)) for file in need.snapshot.files)
                due[home["device"]] += sum(left)
        if room := stock.docker_rooms.get(node):
            free[room["device"]] = room["free"]
            due[room["device"]] += stock.image_bytes
            due[home["device"]] += stock.image_bytes
        for device, size in (+due).items():
            summary = f"{node} has {amount(free[device])} of disk free, and {amount(size)} is to arrive."
            if size + SPARE_BYTES > free[device]:
                fix = f"Delete models on the Storage page, or images, until {amount(size + SPARE_BYTES)} is free."
                yield Result("launch.disk", "fail", (node,), summary, fix)
            else:
                yield Result("launch.disk", "pass", (node,), summary)
