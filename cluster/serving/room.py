"""Whether the nodes have the memory and the disk for a launch."""

from collections import Counter
from collections.abc import Iterator, Mapping

from cluster.facts import meminfo
from cluster.results import Result
from cluster.serving import docker, weights
from cluster.serving.fields import Geometry
from cluster.serving.fit import memory
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.serving.stock import Stock
from cluster.serving.transfers import amount
from cluster.text import listed

SPARE_BYTES = 10**9


def memory_findings(name: str, service: Service, model: Geometry, sites: Mapping[str, Site]) -> Iterator[Result]:
    """MemAvailable counts the cache that can be reclaimed, and leaves out what other models hold."""
    floor = service.recipe.memory_floor_gib or 0
    for node, site in sites.items():
        total, available = (kb and kb / meminfo.GIB for kb in site.memory[:2])
        if not total or available is None:
            summary = f"{node} did not say how much memory is free."
            yield Result("launch.memory", "unknown", (node,), summary, "See that /proc/meminfo can be read there.")
            continue
        rank = memory.estimate(model, service, total)
        least = (rank.weights_gib or 0) + rank.pool_gib + floor
        claimed = rank.limit_gib + floor if rank.limit_gib < total - floor else least
        own = docker.belonging_to(name, site.containers)
        others = [other for other, container in site.containers.items() if container.runs and other not in own]
        has = f"{node} has {available:.1f} GiB of memory available{f' beside {listed(others)}' if others else ''}"
        fix = f"Stop {'the other model' if others else 'what holds it'}, or lower the engine's share of memory."
        if least > available:
            yield Result("launch.memory", "fail", (node,), f"{has}, and a rank needs {least:.1f}.", fix)
        elif claimed > available:
            summary = f"{has}, and the engine's share with the floor is {claimed:.1f}."
            yield Result("launch.memory", "fail" if others else "warn", (node,), summary, fix)
        else:
            yield Result("launch.memory", "pass", (node,), f"{has}.")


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
