"""Lists the layouts that a number of units allows, and makes a design for each."""

import re
from dataclasses import replace
from typing import NamedTuple

from cluster.network.addresses import offline_plan
from cluster.network.layouts import MAX_RING, layouts_for, standard_wiring
from cluster.network.switches.switching import standard_switching, units_served
from cluster.network.wiring import Layout
from cluster.nodes.host_lists import MAX_NODES
from cluster.planner.design import Design, Unit
from cluster.results import Problem

TWO_SWITCHES = "two-switches"
MIN_ON_TWO_SWITCHES = 4


class Kind(NamedTuple):
    shape: Layout
    title: str
    takes: str


KINDS = {
    "single": Kind("single", "One unit", "one unit"),
    "pair": Kind("pair", "Pair", "two units"),
    "ring": Kind("ring", "Ring of {count}", f"3 to {MAX_RING} units"),
    "switch": Kind("switch", "One switch", f"2 to {MAX_NODES} units"),
    TWO_SWITCHES: Kind("switch", "Two switches", f"{MIN_ON_TWO_SWITCHES} to {MAX_NODES} units"),
}
SYNONYMS = {
    "solo": "single",
    "direct": "pair",
    "switched": "switch",
    "one-switch": "switch",
    **dict.fromkeys(("2-switches", "two-switch", "dual-switch"), TWO_SWITCHES),
}


def names_for(count: int) -> list[str]:
    """Return the possible layouts, the usual choice first."""
    if not 1 <= count <= MAX_NODES:
        raise Problem(
            "plan.nodes",
            f"A cluster has from 1 to {MAX_NODES} units, not {count}.",
            "Give a number in that range.",
        )
    names: list[str] = [*layouts_for(count)]
    if units_served(1) < count <= units_served(2):  # too many for one CRS812, but not for two
        return [TWO_SWITCHES, *names]
    return [*names, TWO_SWITCHES] if count >= MIN_ON_TWO_SWITCHES else names


def read_name(text: str) -> str:
    word = re.sub(r"[\s_]+", "-", text.strip().lower())
    name = SYNONYMS.get(word, word)
    if name not in KINDS:
        raise Problem(
            "plan.layout",
            f"There is no layout named “{text[:40]}”.",
            f"Choose from {', '.join(KINDS)}.",
        )
    return name


def require(name: str, count: int) -> None:
    """Raise unless the layout suits this number of units."""
    possible = names_for(count)
    if name not in possible:
        summary = f"The layout {name} takes {KINDS[name].takes}, not {count}."
        raise Problem("plan.layout", summary, f"For {count}, choose {' or '.join(possible)}.")


def design_of(name: str, count: int) -> Design:
    require(name, count)
    names = [f"spark{number}" for number in range(1, count + 1)]
    wiring = standard_wiring(names, KINDS[name].shape)
    plan = offline_plan.plan_for(wiring) if wiring.cables else None
    design = Design(tuple(map(Unit, names)), wiring.cables, plan=plan)
    if KINDS[name].shape != "switch":
        return design
    switches = 2 if name == TWO_SWITCHES else 1
    return replace(design, switching=standard_switching(wiring.ends, switches))
