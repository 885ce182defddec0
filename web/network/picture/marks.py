"""What a cable's colour and label say."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cluster.network.wiring import Cable, End, Wiring
from cluster.results import WORST_FIRST, Result
from cluster.validation.history.change_messages import is_unread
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
    gbps: float | None = (
        None  # as last measured, unless the cable is known to be broken or a node of it to be away
    )
    is_dark: bool = False  # it is plugged in, but has no link

    @property
    def word(self) -> str:
        return "No link" if self.is_dark else WORDS[self.state]

    @property
    def label(self) -> str:
        return self.word if self.gbps is None else f"{self.gbps:.0f} Gb/s"


def results_for(cable: Cable, results: Iterable[Result]) -> list[Result]:
    """Those about its ports, and those about whole nodes that bear on it."""
    keys, nodes = {end.key for end in cable.ends}, {end.node for end in cable.ends}

    def concerns(result: Result) -> bool:
        if result.ends:
            return not keys.isdisjoint(result.ends)
        return (
            not nodes.isdisjoint(result.nodes) if result.is_problem else nodes <= set(result.nodes)
        )

    return list(filter(concerns, results))


def state_of(cable: Cable, results: Iterable[Result]) -> str:
    """A node that has a fault, or was not read, leaves its cables unknown. With no result at all they are unchecked."""
    found = results_for(cable, results)
    faults = [result.status for result in found if result.ends and result.is_problem]
    if faults:
        return min(faults, key=WORST_FIRST.index)
    statuses = {result.status for result in found}
    return (
        "unknown"
        if statuses & {"fail", "unknown"}
        else "pass"
        if "pass" in statuses
        else "unchecked"
    )


def validated(
    wiring: Wiring, results: Sequence[Result], readings: Sequence[Reading]
) -> dict[Cable, Mark]:
    # Validation does not look at a port that leads to no member.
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
    """Say whether it has a fault other than being slow, or a node of it could not be read."""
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
    """What discovery found, with the cables that the advice is about standing out."""
    states = {
        cable: state_of(cable, (result for result in advice if result.ends))
        for cable in wiring.cables
    }
    found = {
        cable: Mark(state if state in ("warn", "fail") else "plugged")
        for cable, state in states.items()
    }
    return found | {cable: Mark("warn", is_dark=True) for cable in wiring.cables if cable.a in dark}


def planned(wiring: Wiring) -> dict[Cable, Mark]:
    return dict.fromkeys(wiring.cables, Mark("planned"))
