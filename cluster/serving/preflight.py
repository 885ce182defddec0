"""What would spoil a launch, found before anything is started."""

from collections.abc import Iterator, Mapping

from cluster.fabric import lossless
from cluster.fabric.classes import DSCPS
from cluster.results import Result
from cluster.serving import docker, weights
from cluster.serving.plan import LaunchPlan
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.serving.stock import Need, Stock
from cluster.serving.transfers import amount
from cluster.text import listed

Sites = Mapping[str, Site]


def preflight(name: str, plan: LaunchPlan, sites: Sites) -> list[Result]:
    checks = (_port, _paths, _distribution, _neighbours, _network, _traffic_class)
    found = [result for check in checks for result in check(name, plan, sites)]
    return found + [Result("recipe.note", "info", (), note) for note in plan.notes]


def _port(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    head, port = plan.ranks[0].node, plan.service.port
    site = sites[head]
    if site.ports is None:
        summary, fix = f"{head} could not list its ports.", f"On {head}, run: sudo apt install iproute2"
        yield Result("launch.port", "unknown", (head,), summary, fix)
    elif port not in site.ports:
        yield Result("launch.port", "pass", (head,), f"Port {port} is free on {head}.")
    elif not any(site.containers[own].runs for own in docker.belonging_to(name, site.containers)):
        fix = f"Stop what listens there (`sudo ss -ltnp` names it), or launch with port={port + 1}."
        yield Result("launch.port", "fail", (head,), f"Port {port} is in use on {head}.", fix)
    if plan.service.host == "localhost" or plan.service.host.startswith(("127.", "::1")):
        summary = f"The recipe listens on {plan.service.host}, so only programs on {head} can reach it."
        yield Result("launch.host", "warn", (head,), summary, "Launch with host=0.0.0.0 to open it to the network.")


def _paths(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    recipe = plan.service.recipe
    wanted = {mount.source: "Create it there, or take the mount out of the recipe." for mount in recipe.mounts}
    wanted |= {one.path: one.how or f"Put {one.what} there." for one in recipe.supply if one.path[:1] in ("/", "~")}
    for path, fix in wanted.items():
        if lacking := tuple(node for node, site in sites.items() if not site.has(path)):
            yield Result("launch.mount", "fail", lacking, f"{path} is not on {listed(lacking)}.", fix)
    for model in filter(weights.is_path, plan.service.weights):
        if lacking := tuple(node for node in loaders(plan) if not weights.is_held(sites[node].facts.raw, model)):
            summary = f"{model.name} is not on {listed(lacking)}"
            if plan.service.image:
                yield Result("launch.model", "info", lacking, f"{summary}, so it must be inside the container.")
            else:
                yield Result("launch.model", "fail", lacking, f"{summary}.", "Put it there.")


def _distribution(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    asked = plan.service.recipe.distribution_config
    if asked.models.entries or asked.containers.entries or not asked.containers.enabled:
        summary = "Of `distribution_config`, only `models.enabled` is applied. List further models in `extra_weights`."
        yield Result("recipe.note", "info", (), summary)


def loaders(plan: LaunchPlan) -> list[str]:
    return [rank.node for rank in plan.ranks if rank.part.needs_weights]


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


def _neighbours(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    for node, site in sites.items():
        own = docker.belonging_to(name, site.containers)
        if others := [other for other, container in site.containers.items() if container.runs and other not in own]:
            fix = "If both do not fit in memory, stop the other first."
            yield Result("launch.shared", "warn", (node,), f"{node} already runs {listed(others)}.", fix)


def _network(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    if plan.transport.caveat:
        yield plan.transport.caveat
    if wireless := tuple(rank.node for rank in plan.ranks if rank.link.interface.startswith("wl")):
        summary = f"The ranks meet over Wi-Fi on {listed(wireless)}, so the model stops whenever that drops."
        yield Result(
            "launch.wifi", "warn", wireless, summary, "Connect the RJ45 port, and use its address for the node."
        )


def _traffic_class(name: str, plan: LaunchPlan, sites: Sites) -> Iterator[Result]:
    value = plan.service.env.get(lossless.TRAFFIC_CLASS, "0")
    pausing = tuple(node for node, site in sites.items() if site.facts.raw.text(lossless.UNIT_PATH))
    if pausing and plan.ranks[1:] and lossless.dscp_of(value) not in DSCPS:
        summary = f"{lossless.TRAFFIC_CLASS}={value} puts NCCL's traffic outside the class that PFC protects."
        yield Result("launch.traffic_class", "warn", pausing, summary, "Take it out of the recipe, or set it to 106.")
