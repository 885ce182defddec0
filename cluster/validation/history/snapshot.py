"""Records a cluster as one validation found it, in a form small enough to keep for ever."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cluster.network.wiring import Cable, Wiring
from cluster.nodes.facts.node import Facts
from cluster.validation.history import traits, watched_facts
from cluster.validation.history.speeds import Reading, key_of, speed_of
from cluster.validation.history.traits import Traits

REQUEST = traits.REQUEST | watched_facts.REQUEST


@dataclass(frozen=True)
class Snapshot:
    wiring: Wiring  # every node, and the cables that were plugged in
    nodes: dict[str, Traits]  # those that could be read
    speeds: dict[str, float] = field(default_factory=dict)  # Gb/s, by a cable's key
    # The nodes as they were at the measurement, if the speeds are older than the snapshot.
    measured_with: dict[str, Traits] = field(default_factory=dict)

    def succeeding(self, old: "Snapshot") -> "Snapshot":
        """Return this as the next baseline, with the old speeds of cables it did not measure."""
        kept = {
            key: old.speeds[key] for key in map(key_of, self.wiring.cables) if key in old.speeds
        }
        if not kept.keys() - self.speeds.keys():
            return self
        return replace(
            self, speeds=kept | self.speeds, measured_with=old.measured_with or old.nodes
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"wiring": self.wiring.to_json()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Snapshot":
        return cls(
            Wiring.from_json(data["wiring"]), data["nodes"], data["speeds"], data["measured_with"]
        )


def take(
    facts: Facts, intended: Wiring, seen: Wiring | None, readings: Sequence[Reading]
) -> Snapshot:
    """Return the snapshot of a validation.

    If the cables could not be detected, a recorded one counts as plugged in while its ends have a
    link.
    """

    def linked(cable: Cable) -> bool:
        ends = [end for end in cable.ends if end.node in facts]
        return all(
            any(
                f.port == end.port and f.interface.carrier
                for f in facts[end.node].functions.values()
            )
            for end in ends
        )

    wiring = seen or Wiring(intended.nodes, tuple(filter(linked, intended.cables)))
    speeds = {
        key_of(cable): gbps
        for cable in wiring.cables
        if (gbps := speed_of(cable, readings)) is not None
    }
    return Snapshot(wiring, {name: traits.traits_of(node) for name, node in facts.items()}, speeds)
