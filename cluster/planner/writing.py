"""Writes Patchbay's cluster file. `formats/own.py` reads it."""

from typing import Any

import yaml

from cluster.network.plan import Plan
from cluster.network.switches.switching import Switch
from cluster.network.wiring import SWITCH, Cable
from cluster.planner.design import Design, SwitchLogin

MARK, VERSION = "patchbay_cluster", 1
HEADER = "# A cluster, for `patchbay import`. It holds no password, token or private key.\n"
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def write_design(design: Design) -> str:
    links = design.switching.links
    data = {
        MARK: VERSION,
        "name": design.name,
        "description": design.description,
        "nodes": [
            _given(unit._asdict() | {"port": unit.address and unit.port}) for unit in design.units
        ],
        "cables": [_cable(cable, design.notes_on(cable)) for cable in design.wiring.cables],
        "switches": [_switch(design, switch) for switch in design.switching.switches],
        "switch_links": [{"from": ":".join(link.a), "to": ":".join(link.b)} for link in links],
        "address_plan": design.plan and _plan(design.plan, design.wiring.nodes),
    }
    return HEADER + str(
        yaml.dump(_given(data), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    )


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _cable(cable: Cable, notes: str) -> dict[str, Any]:
    start, end = cable.to_json()
    network = "" if cable.switch == SWITCH else cable.switch
    return _given({"from": start, "to": end, "network": network, "notes": notes})


def _switch(design: Design, switch: Switch) -> dict[str, Any]:
    login = design.logins.get(switch.name, SwitchLogin())
    seats = design.switching.seats
    ports = {end.key: seats[end].port for end in design.switching.ends_on(switch.name)}
    return _given(switch._asdict() | (login._asdict() if login.address else {}) | {"ports": ports})


def _plan(plan: Plan, nodes: tuple[str, ...]) -> dict[str, Any]:
    addresses: dict[str, dict[str, str]] = {}
    for node in nodes:
        for half, address in plan.on(node).items():
            addresses.setdefault(half.end.key, {})[half.side] = str(address)
    return {"origin": plan.origin, "mtu": plan.mtu, "addresses": addresses}
