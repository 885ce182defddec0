"""Checks whether the switches have a port for every node."""

from cluster.network.switches import crs812
from cluster.network.switches.switching import Switching, units_served
from cluster.network.wiring import Wiring
from cluster.results import Result

CHECK = "switch.room"


def room_for(wanted: Wiring, switching: Switching) -> list[Result]:
    """Return a result if the ports are all used or too few, as far as the make is known.

    With no switch stored, it is only a note.
    """
    needed = sum(bool(cable.switch) for cable in wanted.cables)
    count = len(switching.switches)
    if any(switch.model != "crs812" for switch in switching.switches):
        return []
    ports = units_served(max(count, 1), len(switching.links))
    fix = "Use a larger switch."
    if count < 2 and needed <= units_served(2):
        fix = "Use a larger switch, or two: the link between them takes a port on each."
    if not count:
        summary = f"A {crs812.TITLE} has 200G ports for {ports} units, not {needed}."
        return [Result(CHECK, "info", (), summary, fix)] if needed > ports else []
    owned = f"Your {crs812.TITLE} has" if count == 1 else f"Your {count} {crs812.TITLE}s have"
    summary = f"{owned} 200G ports for {ports} units"
    if needed > ports:
        return [Result(CHECK, "warn", (), f"{summary}, not {needed}.", fix)]
    if needed == ports:
        return [Result(CHECK, "info", (), f"{summary}, so this leaves none free.")]
    return []
