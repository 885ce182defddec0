"""Runs a check on each node, and joins the findings that are the same on several."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import NamedTuple

from cluster.nodes.facts.node import NodeFacts
from cluster.results import Result, Status
from cluster.text import listed
from cluster.validation.checks.check import Judge, finding
from cluster.validation.checks.evidence import Evidence

OWN_RULE = "Patchbay's own margin"


class Seen(NamedTuple):
    """A finding without its node."""

    status: Status
    what: str  # follows "On spark1 and spark2, "
    fix: str = ""
    repair: str = ""


def on_each_node(check_node: Callable[[NodeFacts, Evidence], Iterable[Seen]]) -> Judge:
    @wraps(check_node)
    def judge(evidence: Evidence) -> Iterator[Result]:
        places: dict[Seen, list[str]] = defaultdict(list)
        for name, node in evidence.facts.items():
            for seen in dict.fromkeys(check_node(node, evidence)):
                places[seen].append(name)
        for seen, nodes in places.items():
            yield finding(
                seen.status, nodes, f"On {listed(nodes)}, {seen.what}", seen.fix, seen.repair
            )

    return judge
