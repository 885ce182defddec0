"""Reduces a validation's bandwidth tests to one speed for each cable."""

from collections.abc import Iterable, Mapping
from typing import Any

from cluster.network.wiring import Cable, End

Reading = Mapping[str, Any]  # one row of a validation's `bandwidth`


def ends_of(reading: Reading) -> tuple[End, End]:
    return End(reading["from"], reading["from_port"]), End(reading["to"], reading["to_port"])


def readings_for(cable: Cable, readings: Iterable[Reading]) -> list[Reading]:
    return [reading for reading in readings if set(cable.ends) <= set(ends_of(reading))]


def speed_of(cable: Cable, readings: Iterable[Reading]) -> float | None:
    """Return the Gb/s of the cable's slower direction.

    Through a switch, each direction counts its fastest test, so that a slow node elsewhere is not
    blamed here.
    """
    directions: dict[bool, list[float]] = {}
    for reading in readings_for(cable, readings):
        directions.setdefault(ends_of(reading)[0] == cable.a, []).append(reading["gbps"])
    return min(map(max, directions.values()), default=None)


def key_of(cable: Cable) -> str:
    """Return a name for the cable that stays the same, such as `spark1:0 spark2:1`."""
    return " ".join(sorted(end.key for end in cable.ends))
