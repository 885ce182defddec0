"""Reports whether the nodes hold the image and the weights, and have the disk for the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from cluster.results import Result, Status
from cluster.serving import weights
from cluster.serving.artifacts import revisions
from cluster.serving.artifacts.inventory import (
    ArtifactInventory,
    Need,
    has_own_cache,
    managed_repositories,
    need_of,
    repositories,
)
from cluster.serving.artifacts.transfers import amount
from cluster.serving.node_launch_facts import Reports
from cluster.serving.service.service import Service
from cluster.text import listed

SPARE_BYTES = 10**9
COPY_SHARE = 1.1  # DGPP's manual gives 82 GiB a rank for 306 GiB of files on four ranks


def image_findings(
    service: Service, nodes: Sequence[str], inventory: ArtifactInventory
) -> Iterator[Result]:
    image, lacking = service.image, inventory.without_image
    if not image:
        return
    if not lacking:
        yield Result("launch.image", "pass", tuple(nodes), f"{image} is on {listed(nodes)}.")
        return
    reports = inventory.reports
    holder = next((node for node in reports if reports[node].image_id), None)
    other_builds = {
        node: f"{_short(report.other_image_id)} on {node}"
        for node, report in reports.items()
        if report.other_image_id
    }
    owners_build = next((item for item in service.recipe.supply if item.image == image), None)
    fix = ""
    if holder:
        summary = f"{image} will be copied from {holder} to {listed(lacking)}."
        differing = [node for node in lacking if node in other_builds]
        if differing:
            summary += (
                f" That name is another build on {listed(differing)},"
                f" and every node must run {_short(reports[holder].image_id)}."
            )
    elif service.pinned_image_id and (other_builds or owners_build):
        build = _short(service.pinned_image_id)
        summary = f"No node still holds the build of {image} that ran before, {build}."
        if other_builds:
            summary += f" That name is now {listed(other_builds.values())}."
        fix = "Load that build on any node, or launch the recipe anew to run the present one."
    elif owners_build:
        summary = f"No node holds {image}, which the recipe expects you to provide."
        fix = owners_build.how or "Build or load it on any node."
    else:
        source = f" as {service.image_source}" if service.image_source != image else ""
        summary = f"{image} is still to be pulled{source} for {listed(lacking)}."
    yield Result("launch.image", "fail" if fix else "info", lacking, summary, fix)


def _short(image_id: str) -> str:
    return image_id.removeprefix("sha256:")[:12]


def model_findings(service: Service, need: Need, reports: Reports) -> Iterator[Result]:
    name, lacking, snapshot = need.wanted.name, need.lacking, need.snapshot
    for node in lacking:
        raw = reports[node].raw
        at_revision = need.wanted._replace(revision=need.revision)
        commit = snapshot.commit if snapshot else weights.commit_on(raw, at_revision)
        if commit not in weights.commits_on(raw, need.wanted):
            continue
        faults = weights.snapshot_on(raw, need.wanted, commit).faults
        if faults:
            summary = f"{name} is incomplete on {node}: {listed(faults[:3])}."
            status: Status = "info" if snapshot else "warn"
            yield Result("launch.model_files", status, (node,), summary, subject=name)
    if need.refusal and need.waits_for_hub:
        summary = f"{need.refusal.summary} It will be asked again."
        yield Result("launch.model", "info", lacking, summary, subject=name)
    elif need.refusal:
        yield _unobtainable(service, need, need.refusal, reports)
    elif snapshot and lacking:
        how = (
            f"downloaded on {need.downloader}"
            if need.downloader
            else f"copied from {need.holders[0]}"
        )
        size = amount(sum(file.size for file in snapshot.files))
        summary = (
            f"{name} ({size}, commit {snapshot.commit[:12]}) will be {how}, for {listed(lacking)}."
        )
        yield Result("launch.model", "info", lacking, summary, subject=name)
    elif snapshot:
        summary = f"{name} is whole on {listed(need.nodes)}, at commit {snapshot.commit[:12]}."
        yield Result("launch.model", "pass", need.nodes, summary, subject=name)


def _unobtainable(service: Service, need: Need, refusal: Result, reports: Reports) -> Result:
    wanted, fix = need.wanted, refusal.fix
    offline = (
        service.env.get("HF_HUB_OFFLINE") == "1" or service.command.get("--offline") is not None
    )
    # The engine may have a token, a proxy or a mirror of its own.
    has_own_access = (
        refusal.check == "storage.unreachable" or {"HF_TOKEN", "HF_ENDPOINT"} & service.env.keys()
    )
    pinned = service.pinned_commits or revisions.would_ignore_pin(service, wanted)
    cached = {
        commit for report in reports.values() for commit in weights.commits_on(report.raw, wanted)
    }
    whole = [
        commit
        for commit in sorted(cached)
        if need_of(service, wanted, (), reports, commit).snapshot
    ]
    engine_may_download = bool(service.image and has_own_access and not (offline or pinned))
    summary = f"No node holds all of {wanted.name} at {need.revision[:40]}. {refusal.summary}"
    if engine_may_download:
        summary += f" {service.engine.label} will try to download it."
    if service.pinned_commits:
        fix += (
            " A relaunch loads only the commit that ran before: launch the recipe anew for another."
        )
    elif whole:
        fix += f" To load a commit that is cached, pin it in the recipe: {listed(whole[:3])}."
    status: Status = "warn" if engine_may_download else "fail"
    return Result("launch.model", status, need.lacking, summary, fix, subject=wanted.name)


def pin_findings(service: Service, nodes: Sequence[str], reports: Reports) -> Iterator[Result]:
    """Yield a failure for each pinned model that nothing would put on the nodes."""
    for wanted in [] if managed_repositories(service) else repositories(service):
        if not revisions.would_ignore_pin(service, wanted):
            continue
        pinned = f"{wanted.name} is pinned to {revisions.revision_of(service, wanted)}"
        if has_own_cache(service):
            summary = (
                f"{pinned}, but {service.engine.label} chooses the commit"
                " in a cache that the recipe mounts."
            )
            fix = "Take that mount out of the recipe, or name the snapshot's path in its command."
            yield Result("launch.model", "fail", tuple(nodes), summary, fix)
            continue
        lacking = need_of(service, wanted, nodes, reports).lacking
        if lacking:
            summary = f"{pinned}, which is not whole on {listed(lacking)}."
            fix = "Download it there, or turn `distribution_config.models` on."
            yield Result("launch.model", "fail", lacking, summary, fix)


def disk_findings(service: Service, inventory: ArtifactInventory) -> Iterator[Result]:
    """Yield whether each node has the disk for what is to arrive.

    An image passes through the home folder as an archive. Pieces that have already arrived are not
    counted.
    """
    for node, report in inventory.reports.items():
        home = weights.measured(report.raw)
        if not home:
            continue
        due = Counter[int]()
        free = {home["device"]: home["free"]}
        arriving = [
            need.snapshot
            for need in inventory.needs
            if need.snapshot and node in (*need.lacking, need.downloader)
        ]
        sizes = {
            file.digest or file.name: file.size for snapshot in arriving for file in snapshot.files
        }
        due[home["device"]] += sum(
            max(0, size - home["blobs"].get(digest, 0)) for digest, size in sizes.items()
        )
        docker_disk = inventory.docker_disks.get(node)
        if docker_disk:
            free[docker_disk["device"]] = docker_disk["free"]
            due[docker_disk["device"]] += inventory.image_bytes
            due[home["device"]] += inventory.image_bytes
        copies = home.get("copies", {})
        copy = _copy_bytes(service, inventory, node, home)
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
                    f" Of that, {amount(copy)} is the copy of its weights"
                    f" that {service.engine.label} writes."
                )
            if size + SPARE_BYTES > free[device]:
                fix = (
                    "Delete models on the Storage page, or images,"
                    f" until {amount(size + SPARE_BYTES)} is free."
                )
                yield Result("launch.disk", "fail", (node,), summary, fix)
            else:
                yield Result("launch.disk", "pass", (node,), summary)


def _copy_bytes(
    service: Service, inventory: ArtifactInventory, node: str, home: dict[str, Any]
) -> int:
    """Return the size of the copy of the weights that the engine writes on the node, or 0."""
    main = inventory.main_need(service)
    if "copies" not in home or (main and node not in main.nodes):
        return 0
    files = main.snapshot.weight_bytes * COPY_SHARE if main and main.snapshot else 0
    return int(max(files, (service.recipe.geometry.size_gib or 0) * 2**30) / service.nodes)


def _copy_may_be_there(service: Service, node: str, size: int, free: int) -> Iterator[Result]:
    """Warn if the disk is too small unless the engine's copy is there already.

    A copy is named by a hash that only the engine can work out. So one of the right size may be
    another model's.
    """
    if size + SPARE_BYTES > free:
        folder = service.engine.weights_copy_at(service.env)
        label = service.engine.label
        summary = (
            f"{node} has {amount(free)} of disk free. Unless {folder} holds this model's"
            f" copy already, {label} will write {amount(size)} there."
        )
        fix = f"Delete the copies of other models in {folder}, or models on the Storage page."
        yield Result("launch.disk", "warn", (node,), summary, fix)
