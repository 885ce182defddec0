"""Runs every check, and folds consequences under their causes."""

from dataclasses import replace
from types import ModuleType

from cluster.network.wiring import End, Wiring
from cluster.results import Result, causes_first
from cluster.validation.checks import host
from cluster.validation.checks.check import Check
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.host import host_keys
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
    *(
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
    ),
    *(*host.THEMES, bandwidth, lossless, congestion),
)
SPOIL_COLLECTIVES = ("bandwidth", "link.up", "kernel.known", "kernel.cma", "gpu.answers")


def checks_of(theme: ModuleType) -> list[Check]:
    return [value for value in vars(theme).values() if isinstance(value, Check)]


CHECKS = tuple(check for theme in THEMES for check in checks_of(theme))


def judge(evidence: Evidence) -> list[Result]:
    found = [(check, result) for check in CHECKS for result in check.results(evidence)]
    problems = [(check, result) for check, result in found if result.is_problem]
    causes: dict[Result, Result] = {}

    def root(result: Result) -> Result:
        return root(causes[result]) if result in causes else result

    # Earlier causes claim first, so of two that could explain each other, the one nearer the wire does.
    for check, cause in problems:
        for other, result in problems if check.can_cause(cause) else ():
            follows = (
                other is not check
                and _explains(check, result)
                and _touches(cause, result, evidence.wiring)
            )
            if follows and result not in causes and root(cause) != result:
                causes[result] = cause
    folded = (replace(r, caused_by=root(r).key) if r in causes else r for _, r in found)
    return causes_first(with_cautions(folded, evidence.facts))


def fold_collective(result: Result, judged: list[Result]) -> Result:
    """It crosses every node and link, so whatever slows or stops RDMA anywhere explains it."""
    names = {check.name for check in CHECKS if "bandwidth" in check.explains} | set(
        SPOIL_COLLECTIVES
    )
    causes = (r for r in judged if r.check in names and r.status in ("fail", "warn"))
    cause = next(causes, None) if result.is_problem else None
    return replace(result, caused_by=cause.caused_by or cause.key) if cause else result


def _explains(check: Check, result: Result) -> bool:
    return bool({result.check, result.check.partition(".")[0]} & set(check.explains))


def _touches(cause: Result, result: Result, wiring: Wiring) -> bool:
    if not (cause.ends and result.ends):
        return bool(set(cause.nodes) & set(result.nodes))
    cables = filter(None, (wiring.cable_at(End.from_key(key)) for key in cause.ends))
    return bool(
        {*cause.ends, *(end.key for cable in cables for end in cable.ends)} & set(result.ends)
    )
