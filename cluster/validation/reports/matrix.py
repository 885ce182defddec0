"""Stores a full validation's figures, and arranges them as a heat map."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, NamedTuple

from cluster.network.probing.bandwidth_plan import Places
from cluster.network.wiring import End
from cluster.nodes.facts.network import congestion
from cluster.results import Result
from cluster.validation.checks import slow_link_causes
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.measurements import Flow
from cluster.validation.checks.speed import lossless
from cluster.validation.checks.speed.congestion import behaviour

Row = dict[str, Any]

KEYS = ("bandwidth", "load", "ports")
CHECKS = ("bandwidth", "congestion", "inferred", "latency", "rdma")
# The least Gb/s of each shade, with its word, so that colour is never the only sign.
SHADES = (
    (slow_link_causes.HEALTHY, "healthy"),
    (slow_link_causes.USABLE, "usable"),
    (90, "slow"),
    (0, "crawling"),
)


def _flow(flow: Flow) -> Row:
    return {
        "from": flow.source.node,
        "to": flow.target.node,
        "from_port": flow.source.port,
        "to_port": flow.target.port,
        "gbps": flow.gbps,
        "latency_us": flow.latency_us,
        "counters": flow.counters,
    }


def _port(evidence: Evidence, end: End, places: Places) -> Row:
    raw = evidence.facts[end.node].raw
    pauses = lossless.priority_of(evidence, end) is not None
    return {
        **end._asdict(),
        "switch": places.get(end),
        "pfc": pauses if lossless.settings_of(evidence, end) else None,
        "counters": congestion.parse_counters(raw, evidence.linked(end).values()),
    }


def output_of(evidence: Evidence, places: Places) -> dict[str, list[Row]]:
    """Return the figures to store.

    A flow's counters are their rise during it, and a port's are its totals since boot.
    """
    return {
        "bandwidth": [_flow(flow) for flow in evidence.measured],
        "load": [
            {
                "title": load.title,
                "opposed": load.opposed,
                "flows": list(map(_flow, load.flows)),
                **behaviour(evidence, load)._asdict(),
            }
            for load in evidence.loads
            if load.planned
        ],
        "ports": [_port(evidence, end, places) for end in evidence.ports],
    }


def problems(results: Iterable[Result]) -> list[Result]:
    """Return the problems that the figures show, with their causes."""
    all_problems = [result for result in results if result.is_problem]
    shown = [result for result in all_problems if result.check.partition(".")[0] in CHECKS]
    causes = {result.caused_by for result in shown}
    return [result for result in all_problems if result in shown or result.key in causes]


class Cell(NamedTuple):
    source: str
    target: str
    gbps: float | None  # the slowest, where two cables join the nodes

    @property
    def shade(self) -> str:
        return (
            "" if self.gbps is None else next(word for least, word in SHADES if self.gbps >= least)
        )


class HeatMap(NamedTuple):
    nodes: list[str]
    rows: list[list[Cell]]  # a sender each


def heat_map(flows: Iterable[Row], ports: Sequence[Row] = ()) -> HeatMap:
    """Return the speed from each node to each other.

    Nodes on one switch stand together, so that a bad link between switches shows as two blocks.
    """
    slowest: dict[tuple[str, str], float] = {}
    for flow in flows:
        pair = flow["from"], flow["to"]
        slowest[pair] = min(float(flow["gbps"]), slowest.get(pair, inf))
    grouped = (port["node"] for port in sorted(ports, key=lambda port: port["switch"] or ""))
    nodes = list(dict.fromkeys([*grouped, *(node for pair in slowest for node in pair)]))
    return HeatMap(nodes, [[Cell(a, b, slowest.get((a, b))) for b in nodes] for a in nodes])


def counter_cells(row: Row) -> list[int | None]:
    return [row.get("counters", {}).get(counter.name) for counter in congestion.COUNTERS]
