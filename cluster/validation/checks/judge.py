"""Runs every check, and marks each finding that another one causes."""

from collections.abc import Container
from dataclasses import replace
from types import ModuleType

from cluster.network.wiring import End, Wiring
from cluster.results import Result, causes_first
from cluster.validation.checks import host
from cluster.validation.checks.check import Check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host import collective, host_keys
from cluster.validation.checks.management_port import with_cautions
from cluster.validation.checks.network import (
    addresses,
    cables,
    config,
    lan,
    links,
    mtu,
    pcie,
    peers,
    reach,
    routes,
    switches,
    unmanaged_switches,
)
from cluster.validation.checks.speed import bandwidth, congestion, counters, lossless

# From the wire upwards. Of two findings that are equally bad, the earlier comes first.
THEMES = (
    switches,
    cables,
    links,
    pcie,
    addresses,
    mtu,
    config,
    lan,
    unmanaged_switches,
    reach,
    routes,
    peers,
    host_keys,
    counters,
    *host.THEMES,
    bandwidth,
    lossless,
    congestion,
    collective,
)
# The checks, or families of them, whose warning or failure can account for a poor NCCL test.
SLOW_NCCL = {"bandwidth", "latency", "rdma", "link", "pcie", "mtu", "gpu", "kernel.known"}
# Of these, only a failure can.
STOP_NCCL = {"cables", "nic", "address", "route", "gid", "ping", "tcp", "kernel", "driver"}


def checks_of(theme: ModuleType) -> list[Check]:
    return [value for value in vars(theme).values() if isinstance(value, Check)]


CHECKS = tuple(check for theme in THEMES for check in checks_of(theme))


def judge(evidence: Evidence) -> list[Result]:
    results = [(check, result) for check in CHECKS for result in check.results(evidence)]
    problems = [(check, result) for check, result in results if result.is_problem]
    causes: dict[Result, Result] = {}

    def root(result: Result) -> Result:
        return root(causes[result]) if result in causes else result

    # Of two findings that could explain each other, the one from the earlier theme is the cause.
    for check, cause in problems:
        for other, result in problems if check.can_cause(cause) else ():
            follows = (
                other is not check
                and _is_among(result, check.explains)
                and _touches(cause, result, evidence.wiring)
            )
            if follows and result not in causes and root(cause) != result:
                causes[result] = cause
    folded = (replace(r, caused_by=root(r).key) if r in causes else r for _, r in results)
    return causes_first(with_cautions(folded, evidence.facts))


def mark_collective_cause(result: Result, judged: list[Result]) -> Result:
    """Return the NCCL test's finding as caused by whatever slows or stops RDMA anywhere.

    The test crosses every node and link.
    """
    slowing = SLOW_NCCL | {check.name for check in CHECKS if "bandwidth" in check.explains}
    families = {"warn": slowing, "fail": slowing | STOP_NCCL}
    for cause in judged:
        if result.is_problem and _is_among(cause, families.get(cause.status, ())):
            return replace(result, caused_by=cause.caused_by or cause.key)
    return result


def _is_among(result: Result, checks: Container[str]) -> bool:
    """Say whether the result's check is named, by itself or by its family such as "ping"."""
    return result.check in checks or result.check.partition(".")[0] in checks


def _touches(cause: Result, result: Result, wiring: Wiring) -> bool:
    if not (cause.ends and result.ends):
        return bool(set(cause.nodes) & set(result.nodes))
    cables = filter(None, (wiring.cable_at(End.from_key(key)) for key in cause.ends))
    return bool(
        {*cause.ends, *(end.key for cable in cables for end in cable.ends)} & set(result.ends)
    )
