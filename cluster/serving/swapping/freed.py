"""Works out what a node would report once the models that a launch replaces have gone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster.nodes.facts.system.meminfo import GIB
from cluster.recipes.values import fraction
from cluster.serving.engines import engine_named
from cluster.serving.node_launch_facts import NodeLaunchFacts
from cluster.serving.shell import Command

# Both lean towards a pass, since the launch checks the real figures once the models have gone.
SYSTEM_GIB = 3  # less than DGX OS takes when it is idle
BEYOND_SHARE_GIB = 12  # more than an engine's own processes take beside its share


class Leaving(NamedTuple):
    """What one model has on one node."""

    container: str
    port: int | None  # of its endpoint, on its first node
    share: float | None  # of the node's memory; None if its command does not bound that


def share_of(engine: str, argv: Sequence[str]) -> float | None:
    """Return the share of memory that a running command is held to. Only vLLM keeps to one."""
    command = Command(()).plus(*argv)
    if engine != "vllm" or command.get("--kv-cache-memory-bytes", "--kv-cache-memory"):
        return None
    return fraction(command.get(*engine_named(engine).flags["gpu_memory_utilization"]) or "")


def without(report: NodeLaunchFacts, leaving: Sequence[Leaving]) -> NodeLaunchFacts:
    """Return the report, less these models' containers, ports and memory."""
    if not leaving:
        return report
    gone = {model.container for model in leaving}
    total, available = (kb or 0 for kb in report.memory[:2])
    held = sum((model.share or 1) * total + BEYOND_SHARE_GIB * GIB for model in leaving)
    return replace(
        report,
        containers={name: found for name, found in report.containers.items() if name not in gone},
        proxied=tuple(name for name in report.proxied if name not in gone),
        freed_ports=frozenset(model.port for model in leaving if model.port),
        freed_kb=max(0, int(min(held, total - SYSTEM_GIB * GIB - available))),
    )
