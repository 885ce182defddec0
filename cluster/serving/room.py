"""Whether the nodes have the memory for a launch."""

from collections.abc import Iterator, Mapping

from cluster.facts import meminfo
from cluster.results import Result
from cluster.serving import docker
from cluster.serving.fields import Geometry
from cluster.serving.fit import memory
from cluster.serving.service import Service
from cluster.serving.site import Site
from cluster.text import listed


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
