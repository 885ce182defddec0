"""Builds the table of a switch's fast ports: what is in each, and its last state."""

from typing import Any

from cluster.network.switches import crs812
from cluster.network.switches.facts import DEFAULT_CLASS, ROCE_CLASS, SwitchFacts
from cluster.network.switches.switching import Switch, Switching
from cluster.network.wiring import End


def port_rows(switching: Switching, switch: Switch, facts: SwitchFacts) -> list[dict[str, Any]]:
    used = switching.ports_of(switch.name)
    rows = []
    for name in dict.fromkeys([*(crs812.PORTS if switch.model == "crs812" else ()), *used]):
        far = used.get(name)
        leg = crs812.breakout_number(name) if switch.model == "crs812" else 0
        rows.append(
            {
                "port": name,
                "breakout": {"cage": crs812.qsfp_port_of(name), "leg": leg} if leg else None,
                "node": far._asdict() if isinstance(far, End) else None,
                "link": far._asdict() if far and not isinstance(far, End) else None,
                "seen": _seen(facts, name) if name in facts.ports else None,
            }
        )
    return rows


def _seen(facts: SwitchFacts, name: str) -> dict[str, Any]:
    port = facts.ports[name]
    plain = ("label", "has_cable", "linked", "gbps", "fec", "l2mtu", "bridge", "offloaded", "role")
    shapers = filter(None, map(port.shaper, (DEFAULT_CLASS, ROCE_CLASS)))
    more = {"shaper_gbps": min(shapers, default=None), "lossless": facts.lossless(name).is_on}
    return {key: getattr(port, key) for key in plain} | more
