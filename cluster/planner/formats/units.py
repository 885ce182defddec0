"""Names the units of a cluster file, and refuses repeats."""

import re
from collections.abc import Iterable

from cluster.nodes.host_lists import node_name
from cluster.planner.design import Unit
from cluster.planner.formats.place import Place


def named(listed: Iterable[tuple[Place, Unit]], listing: Place) -> tuple[Unit, ...]:
    """Return the units. One with no name is named by its host name, or else by its number."""
    units: list[Unit] = []
    pairs = list(listed)
    for number, (place, unit) in enumerate(pairs, 1):
        if unit.address and any(
            (unit.address, unit.port) == (other.address, other.port) for other in units
        ):
            raise place.fault(f"{unit.address} is listed twice", "Give each unit its own address.")
        if any(unit.name.lower() == other.name.lower() for other in units):
            raise place.fault(f"there are two nodes named {unit.name}", "Give each its own name.")
        hostname = (
            f"spark{number}" if re.fullmatch(r"[0-9.]*|.*:.*", unit.address) else unit.address
        )
        taken = {other.name for other in units} | {other.name for _, other in pairs}
        units.append(unit._replace(name=unit.name or node_name(hostname, taken)))
    if not units:
        raise listing.fault(f"{listing.label} lists no node")
    return tuple(units)
