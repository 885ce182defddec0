"""The stored facts about a cluster's nodes, and whether their kernels suit a recipe."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cluster.network.wiring import Wiring
from cluster.nodes.facts.system.known_bad import Entry, KnownBad
from cluster.recipes.fields import Kernel
from cluster.results import Result, Status
from cluster.serving.fit.memory import GB10_GIB
from cluster.text import listed


@dataclass(frozen=True)
class Host:
    """What is known of one node. Empty and None are unknown."""

    name: str
    kernel: str = ""
    cmdline: str = ""
    memory_gib: float | None = None
    serving: tuple[str, ...] = ()  # recipes


@dataclass(frozen=True)
class ClusterSpecs:
    wiring: Wiring
    hosts: tuple[Host, ...]
    known_bad: KnownBad
    faulty: bool = False  # by its last validation

    def among(self, nodes: tuple[str, ...]) -> list[Host]:
        return [host for host in self.hosts if host.name in nodes]

    def memory_gib(self, nodes: tuple[str, ...]) -> float:
        return min((host.memory_gib or GB10_GIB for host in self.among(nodes)), default=GB10_GIB)


def kernel_findings(
    wanted: Kernel, hosts: list[Host], known_bad: KnownBad, alone: bool
) -> list[Result]:
    """Return one result for each kernel fault, with all the nodes that share it."""
    nodes: dict[tuple[Status, str, str], list[str]] = {}
    for host in hosts:
        for fault in _kernel_faults(wanted, host, known_bad, alone):
            nodes.setdefault(fault, []).append(host.name)
    return [
        Result("fit.kernel", status, tuple(names), f"On {listed(names)}, {summary}".strip(), fix)
        for (status, summary, fix), names in nodes.items()
    ]


def _kernel_faults(
    wanted: Kernel, host: Host, known_bad: KnownBad, alone: bool
) -> Iterator[tuple[Status, str, str]]:
    kernel = f"kernel {host.kernel}"
    validate = "Validate the cluster."
    running = _numbers(host.kernel)
    if not running:
        if wanted != Kernel():
            yield "unknown", "the kernel is unknown, and the recipe limits it.", validate
        return
    if running < _numbers(wanted.min):
        yield "fail", f"{kernel} is older than the recipe's {wanted.min}.", "Update the node."
    most = _numbers(wanted.max)
    if most and running[: len(most)] > most:
        yield "fail", f"{kernel} is newer than the recipe's {wanted.max}.", "Boot an older kernel."
    own = tuple(
        Entry(bad.version, bad.reason, unless_option=bad.unless_cmdline) for bad in wanted.bad
    )
    general = tuple(entry for entry in known_bad.kernels if not (alone and entry.rdma_only))
    entry = KnownBad(own).kernel(host.kernel, host.cmdline)
    entry = entry or KnownBad(general).kernel(host.kernel, host.cmdline)
    if not entry:
        return
    option = entry.unless_option
    if option and not host.cmdline:
        yield "unknown", f"{kernel} needs {option}, and its options are unknown.", validate
    elif entry.status != "ok":
        fix = f"Boot it with {option}." if option else "Boot another kernel."
        yield entry.status, f"{kernel} is known to be bad. {entry.problem}", entry.fix or fix


def _numbers(version: str) -> tuple[int, ...]:
    """Return the numbers of a version, such as (6, 17, 0, 1032) for 6.17.0-1032-nvidia."""
    leading = re.match(r"[0-9.-]*", version[:40])
    return tuple(map(int, re.findall(r"[0-9]+", leading[0] if leading else "")))
