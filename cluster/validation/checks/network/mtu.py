"""Checks that the ends of every link agree on the largest packet size (MTU)."""

from collections.abc import Iterator
from statistics import multimode

from cluster.network.plan import JUMBO_MTU
from cluster.results import Result, Status
from cluster.text import listed
from cluster.validation.checks.check import check, if_any, needs_apply
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.sources import GUIDE, NVIDIA, OWNERS


@check(
    "mtu.match",
    "The ends of every link have the same packet size (MTU).",
    "RDMA silently falls back to the smaller size, and larger packets are dropped.",
    ("mtu", "ping.jumbo", "bandwidth"),
    rule="Fails when the halves on one link differ. Warns when they agree, but not with the plan.",
    source=f"{GUIDE}; {OWNERS}",
)
def match(evidence: Evidence) -> Iterator[Result]:
    for segment in evidence.wiring.segments:
        sizes = {half: own.mtu for half, own in evidence.interfaces(*segment.ends).items()}
        # Where nothing is planned, the commonest size is right, and of two equally common the
        # larger.
        usual = max(multimode(sizes.values()), default=0)
        wanted = evidence.plan.mtu if evidence.plan else usual
        odd = [half for half, size in sizes.items() if size != wanted]
        if odd:
            ends = list(dict.fromkeys(half.end for half in odd))
            right = listed(dict.fromkeys(half.node for half in sizes if half.end not in ends))
            places = ends if len(odd) == 2 * len(ends) else odd
            wrong = listed(sorted({sizes[half] for half in odd}))
            summary = f"{listed(places)} {'have' if places[1:] else 'has'} MTU {wrong}; "
            summary += f"it is {wanted} on {right}." if right else f"it should be {wanted}."
            status: Status = "fail" if len(set(sizes.values())) > 1 else "warn"
            yield needs_apply(status, [*ends, *(() if segment.switched else segment.ends)], summary)


@check(
    "mtu.jumbo",
    f"The 200G network uses large packets (jumbo frames, MTU {JUMBO_MTU}).",
    "Without them, one half moves 92 Gb/s instead of 111.",
    rule=f"A note below MTU {JUMBO_MTU}.",
    source=NVIDIA,
)
def jumbo(evidence: Evidence) -> Iterator[Result]:
    linked = evidence.interfaces(*evidence.ports)
    small = {half: own.mtu for half, own in linked.items() if own.mtu < JUMBO_MTU}
    wording = f"Jumbo frames are off on {{}}: the MTU is {listed(sorted(set(small.values())))}."
    fix = f"For full speed, apply a network plan with MTU {JUMBO_MTU}."
    yield from if_any("info", (half.end for half in small), wording, fix)
