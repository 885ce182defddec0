"""Defines what a report holds. Every format is made from it, and it has no field for a secret."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes.facts.node import NodeFacts
from cluster.results import Result, causes_first
from cluster.validation.history.speeds import Reading, speed_of
from cluster.validation.history.traits import OPTIONS, Traits, traits_of

Rewrite = Callable[[str], str]


@dataclass(frozen=True)
class Report:
    cluster: str
    simulated: bool
    job: int
    full: bool
    at: datetime
    verdict: str
    wiring: Wiring
    nodes: dict[str, Traits]  # empty for a node that could not be read
    bandwidth: list[Reading]
    changes: list[str] | None  # None if there was no baseline to compare with
    results: list[Result]
    anonymous: bool = False

    @property
    def traits(self) -> list[tuple[str, list[str]]]:
        """Return each label, with its value on every node."""
        labels = dict.fromkeys(label for traits in self.nodes.values() for label in traits)
        return [
            (label[0].upper() + label[1:], [t.get(label, "") for t in self.nodes.values()])
            for label in labels
        ]

    @property
    def cables(self) -> list[tuple[Cable, float | None]]:
        return [(cable, speed_of(cable, self.bandwidth)) for cable in self.wiring.cables]

    def to_json(self) -> dict[str, Any]:
        return {
            **{
                name: getattr(self, name)
                for name in ("verdict", "cluster", "simulated", "anonymous", "job", "full")
            },
            "at": self.at.isoformat(timespec="seconds"),
            "changes": self.changes,
            "topology": self.wiring.layout,
            "cables": [{"ends": cable.to_json(), "gbps": gbps} for cable, gbps in self.cables],
            "bandwidth": self.bandwidth,
            "nodes": [{"name": name, "facts": traits} for name, traits in self.nodes.items()],
            "results": [result.to_json() for result in causes_first(self.results)],
        }

    def rewritten(self, text: Rewrite, name: Rewrite = str) -> "Report":
        """Pass all free text through `text`, and the names of nodes and switches through `name`."""

        def end(old: End) -> End:
            return End(name(old.node), old.port)

        def place(old: str) -> str:
            """Rename the node in `spark1:0`, or the switch in `core/queue3`."""
            return re.sub("^[^:/]+", lambda match: name(match[0]), old)

        def result(old: Result) -> Result:
            check, at, places = old.caused_by.partition("@")
            return replace(
                old,
                nodes=tuple(map(name, old.nodes)),
                ends=tuple(map(place, old.ends)),
                caused_by=check + at + ",".join(map(place, places.split(","))),
                subject=place(old.subject),
                summary=text(old.summary),
                fix=text(old.fix),
                why=text(old.why),
                accepted=text(old.accepted),
            )

        def reading(old: Reading) -> Reading:
            figures = {key: old[key] for key in ("gbps", "from_port", "to_port")}
            return {"from": name(old["from"]), "to": name(old["to"]), **figures}

        cables = (
            Cable(end(c.a), c.b and end(c.b), c.switch and name(c.switch))
            for c in self.wiring.cables
        )
        return replace(
            self,
            wiring=Wiring(tuple(map(name, self.wiring.nodes)), tuple(cables)),
            nodes={
                name(node): {k: text(v) for k, v in traits.items()}
                for node, traits in self.nodes.items()
            },
            bandwidth=list(map(reading, self.bandwidth)),
            changes=None if self.changes is None else [text(change) for change in self.changes],
            results=[result(each) for each in self.results],
        )


def describe(node: NodeFacts) -> Traits:
    """Return a node's traits without its kernel options, which name disks and may hold anything."""
    traits = {"model": node.identity.brand, **traits_of(node)}
    return {label: value for label, value in traits.items() if value and label != OPTIONS}
