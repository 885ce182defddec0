"""Checks whether the nodes have enough free memory for a launch."""

import math
from collections.abc import Iterator

from cluster.nodes.facts.system import meminfo
from cluster.recipes.fields import Geometry
from cluster.results import Result, Status
from cluster.serving.fit import memory
from cluster.serving.node_launch_facts import NodeLaunchFacts, Reports
from cluster.serving.runtime import docker
from cluster.serving.service.service import Service
from cluster.text import listed

START_GIB = 3  # an allowance for an engine's own processes, CUDA and NCCL; not measured
IDLE_GIB = 12  # more than DGX OS takes with its desktop


def memory_findings(
    name: str, service: Service, model: Geometry, reports: Reports
) -> Iterator[Result]:
    """Judge each node by MemAvailable, which counts reclaimable cache but not other models."""
    for node, report in reports.items():
        status, summary, fix = _judge(name, service, model, report, node)
        yield Result("launch.memory", status, (node,), summary, fix)


def _judge(
    name: str, service: Service, model: Geometry, report: NodeLaunchFacts, node: str
) -> tuple[Status, str, str]:
    total, available = (kb and kb / meminfo.GIB for kb in report.memory[:2])
    if not total or available is None:
        summary = f"{node} did not say how much memory is free."
        return "unknown", summary, "See that /proc/meminfo can be read there."
    running = report.running
    if docker.belonging_to(name, running):
        summary = f"What is left of {name} holds memory on {node}. It is removed before the launch."
        return "info", summary, ""

    rank = memory.estimate(model, service, total)
    floor = service.recipe.floor_gib
    least = (rank.weights_gib or 0) + rank.pool_gib + floor
    others = list(map(docker.recipe_of, running))
    has = f"{node} has {available:.1f} GiB of memory available"
    if report.freed_kb:
        has = f"After the replace, {node} has at most {available:.1f} GiB of memory available"
    if others:
        has += f" beside {listed(others)}"
    freeing = _freeing(others, total - available)
    # vLLM refuses to start unless its share of the whole is free.
    # SGLang takes its share of what it finds.
    is_vllm = service.engine.name == "vllm"
    base = total if is_vllm else available
    claim = rank.claim_gib * base / total
    share = math.floor(100 * (available - floor - START_GIB) / max(base, 1)) / 100
    holds_weights = share > 0 and (rank.doubt or share * base > least - floor)
    lowering = f"launch with gpu_memory_utilization={share:g} or less" if holds_weights else ""
    shrinking = "use more nodes or smaller weights"

    if claim > available:
        summary = f"{has}, and vLLM wants its share of {claim:.1f} free before it starts."
        return "fail", summary, _either(freeing, lowering or shrinking)
    if least > available:
        summary = f"{has}, and the model needs {least:.1f} with the floor. {rank.doubt}".strip()
        fix = f"{_either(freeing, shrinking)} {memory.SIZE_FIX}"
        return "warn" if rank.doubt else "fail", summary, fix
    if not rank.pool_gib and claim + floor > available:
        summary = f"{has}, and the engine's share with the floor is {claim + floor:.1f}."
        fix = _either(freeing, lowering or "lower memory_floor_gib")
        return "fail" if others else "warn", summary, fix
    if is_vllm and claim and claim + START_GIB > available:
        summary = (
            f"{has}. vLLM wants its share of {claim:.1f} free once its own processes have started."
        )
        return "warn", summary, _either(freeing, lowering or shrinking)
    return "pass", f"{has}.", ""


def _freeing(others: list[str], used_gib: float) -> str:
    """Return how memory could be freed, or nothing on an idle node."""
    if others:
        return f"stop {listed(others)}"
    if used_gib > IDLE_GIB:
        return (
            f"end the programs that hold {used_gib:.0f} GiB there (`nvidia-smi`"
            " and `top` name them)"
        )
    return ""


def _either(*ways: str) -> str:
    text = ", or ".join(filter(None, ways))
    return f"{text[:1].upper()}{text[1:]}."
