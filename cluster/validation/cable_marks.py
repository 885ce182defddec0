"""Works out each cable's state and speed from a validation's results, for the picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cluster.network.wiring import Cable, End, Wiring
from cluster.results import WORST_FIRST, Result
from cluster.validation.history.alert_messages import is_unread
from cluster.validation.history.speeds import Reading, ends_of, speed_of

WORDS = {
    "pass": "Passed",
    "warn": "Warning",
    "fail": "Fault",
    "unknown": "Unknown",
    "unchecked": "Unchecked",
    "planned": "Planned",
    "plugged": "Plugged in",
}


@dataclass(frozen=True)
class Mark:
    state: str
    # As last measured, unless the cable is known to be broken or one of its nodes is away.
    gbps: float | None = None
    has_no_link: bool = False  # it is plugged in, but has no link

    @property
    def word(self) -> str:
        return "No link" if self.has_no_link else WORDS[self.state]

    @property
    def label(self) -> str:
        return self.word if self.gbps is None else f"{self.gbps:.0f} Gb/s"


def results_for(cable: Cable, results: Iterable[Result]) -> list[Result]:
    """Return the results about the cable's ports, and those about whole nodes that affect it."""
    keys = {end.key for end in cable.ends}
    nodes = {end.node for end in cable.ends}

    def concerns(result: Result) -> bool:
        if result.ends:
            return not keys.isdisjoint(result.ends)
        if result.is_problem:
            return not nodes.isdisjoint(result.nodes)
        return nodes <= set(result.nodes)

    return list(filter(concerns, results))


def state_of(cable: Cable, results: Iterable[Result]) -> str:
    """Return the cable's state. It is unknown if one of its nodes has a fault or was not read."""
    own = results_for(cable, results)
    faults = [result.status for result in own if result.ends and result.is_problem]
    if faults:
        return min(faults, key=WORST_FIRST.index)
    statuses = {result.status for result in own}
    if statuses & {"fail", "unknown"}:
        return "unknown"
    return "pass" if "pass" in statuses else "unchecked"


def validated(
    wiring: Wiring, results: Sequence[Result], readings: Sequence[Reading]
) -> dict[Cable, Mark]:
    # Validation does not look at a port that leads to no node of the cluster.
    states = {
        cable: state_of(cable, results) if cable.a in wiring.ends else "unchecked"
        for cable in wiring.cables
    }
    # A reading taken against a faulty partner says nothing of a sound cable.
    faulty = {
        end for cable, state in states.items() if state in ("fail", "warn") for end in cable.ends
    }
    fair = [reading for reading in readings if faulty.isdisjoint(ends_of(reading))]
    speeds = {cable: speed_of(cable, readings if cable.a in faulty else fair) for cable in states}
    return {
        c: Mark(state, None if is_broken(c, results) else speeds[c]) for c, state in states.items()
    }


def is_broken(cable: Cable, results: Sequence[Result]) -> bool:
    """Return whether the cable has a fault other than being slow, or a node of it was not read."""
    if any(is_unread(end.node, results) for end in cable.ends):
        return True
    failed = {
        result.check
        for result in results_for(cable, results)
        if result.ends and result.status == "fail"
    }
    return bool(failed) and "bandwidth" not in failed


def plugged(
    wiring: Wiring, advice: Sequence[Result], dark: Sequence[End] = ()
) -> dict[Cable, Mark]:
    """Return marks for what discovery found. The cables that the advice is about stand out."""
    about_ports = [result for result in advice if result.ends]

    def mark(cable: Cable) -> Mark:
        if cable.a in dark:
            return Mark("warn", has_no_link=True)
        state = state_of(cable, about_ports)
        return Mark(state if state in ("warn", "fail") else "plugged")

    return {cable: mark(cable) for cable in wiring.cables}


def planned(wiring: Wiring) -> dict[Cable, Mark]:
    return dict.fromkeys(wiring.cables, Mark("planned"))
