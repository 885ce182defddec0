"""Tracks whether each node answers and each cable has a link, between validations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cluster.network.wiring import Cable, keys_of, nodes_of
from cluster.results import Result, causes_first
from cluster.validation.history.alert_messages import NO_ANSWER, NO_LINK, identity
from cluster.validation.history.watched_facts import WatchedFacts


@dataclass(frozen=True)
class Presence:
    """The state of one node, or of one cable."""

    nodes: tuple[str, ...]
    ends: tuple[str, ...] = ()  # none for a node
    fault: Result | None = None

    @property
    def subject(self) -> tuple[str, ...]:
        return self.ends or self.nodes

    def _is_about(self, cause: Result) -> bool:
        if self.ends:
            return cause.check == NO_LINK and set(cause.ends) == set(self.ends)
        return cause.check in NO_ANSWER and cause.nodes == self.nodes

    def applied_to(self, causes: Sequence[Result]) -> list[Result]:
        """Return the causes with this fault added, or with the earlier one taken out."""
        if self.fault and identity(self.fault) in map(identity, causes):
            return list(causes)
        others = [cause for cause in causes if not self._is_about(cause)]
        return causes_first([self.fault, *others]) if self.fault else others


def of_cables(cables: Iterable[Cable], answering: Mapping[str, WatchedFacts]) -> list[Presence]:
    """Return the state of each cable whose nodes all answer.

    The other cables lost their link with their node, which has an alert of its own.
    """
    states = []
    for cable in cables:
        nodes = nodes_of(cable.ends)
        ends = keys_of(cable.ends)
        if not all(node in answering for node in nodes):
            continue
        fault = None
        if not all(str(end.port) in answering[end.node].drops for end in cable.ends):
            fix = "Push both ends in until they click, then validate."
            fault = Result(
                NO_LINK, "fail", nodes, f"There is no link from {cable}.", fix, ends=ends
            )
        states.append(Presence(nodes, ends, fault))
    return states
