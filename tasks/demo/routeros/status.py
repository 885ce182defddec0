"""What the simulated switch shows in its menus: its settings, and the state of its links."""

from tasks.demo.state.lab import LabState
from tasks.demo.state.switch import SwitchState
from tasks.demo.state.switch_menus import BRIDGE, ETHERNET, LANES, MEMBER, PORTS, SCHEDULER, Row
from tasks.demo.state.switch_network import LAN, Jack

BOARD = "CRS812-8DS-2DQ-2DDQ"
LAN_MAC = "02:5A:20:00:00:01"


def _flag(value: object) -> str:
    return "true" if value else "false"


def _port_id(jack: Jack | None) -> str:
    return f"0x80.{PORTS.index(jack.port) + 1 if jack else 1}"


def _stations(lab: LabState) -> list[tuple[Jack, str]]:
    """Return each interface with a carrier on any of the lab's switches, as its jack and MAC."""
    return [
        (Jack.of(cable.jack), interface.mac.upper())
        for unit in lab.units.values()
        for interface in unit.kernel.interfaces.values()
        if interface.function
        and interface.carrier
        and (cable := unit.cable(interface.function.port))
        and cable.jack
    ]


def _gbps(lab: LabState, device: SwitchState, port: str) -> int:
    jack = Jack(device.name, port)
    ends = lab.ports_on([cable for cable in lab.cables if cable.jack == " ".join(jack)])
    return lab.network.speeds.get(jack, 0) * all(unit.running for unit, _ in ends)


def read(lab: LabState, device: SwitchState, path: str) -> list[Row] | Row:
    if path == "system/resource":
        return {"board-name": BOARD, "version": f"{device.make.version} (stable)"}
    if path == f"{BRIDGE}/host":
        return _hosts(lab, device)
    return [shown(lab, device, path, row) for row in device.rows(path)]


def shown(lab: LabState, device: SwitchState, path: str, row: Row) -> Row:
    index = int(row[".id"][1:], 16)
    if path == ETHERNET:
        settings = {
            key: value
            for key, value in row.items()
            if key != "speed" or row["auto-negotiation"] == "false"
        }
        return settings | {
            "mac-address": device.mac(index),
            "running": _flag(_gbps(lab, device, row["default-name"])),
        }
    if path == BRIDGE:
        return row | {"mac-address": device.mac(index)}
    if path == SCHEDULER:
        return row | ({"next-run": "2026-01-01 00:00:00"} if row["interval"] != "0s" else {})
    if path != MEMBER:
        return row
    network = lab.network
    jack = Jack(device.name, device.find(ETHERNET, name=row["interface"])["default-name"])
    row = row | {"hw-offload": _flag(network.is_offloaded(jack))}
    if not (jack in network.bridges and _gbps(lab, device, jack.port)):
        return row
    role = network.roles.get(jack, "designated")
    upper = network.designated.get(jack, jack)
    bridge_mac = lab.switches[upper.switch].mac(1) if upper else LAN_MAC
    return row | {
        "role": f"{role}-port",
        "port-id": _port_id(jack),
        "designated-bridge-id": f"0x8000.{bridge_mac}",
        "designated-port-id": _port_id(upper),
    }


def _hosts(lab: LabState, device: SwitchState) -> list[Row]:
    network = lab.network
    rows = []
    sources = [
        (jack, network.bridges[jack], mac)
        for jack, mac in _stations(lab)
        if jack in network.bridges
    ]
    for bridge in device.menus[BRIDGE]:
        here = (device.name, bridge["name"])
        named = {"bridge": bridge["name"]}
        own = {"mac-address": device.mac(1), "on-interface": bridge["name"], "local": "true"}
        rows.append(named | own)
        for jack, there, mac in [*sources, (None, LAN, LAN_MAC)]:
            way = network.way(here, there)
            learnt_at = way[0].out if way else jack
            if way is not None and learnt_at:
                label = device.port(learnt_at.port)["name"]
                rows.append(named | {"mac-address": mac, "on-interface": label, "local": "false"})
    return [{".id": f"*{number:X}"} | row for number, row in enumerate(rows, 1)]


def monitor(lab: LabState, device: SwitchState, row: Row) -> Row:
    """Return a port's link and module. Every lane of a QSFP port reads the same module."""
    port = row["default-name"]
    plugs = [(cable.jack, cable.serial) for cable in lab.cables]
    plugs += [(end, trunk.serial) for trunk in lab.trunks for end in (trunk.a, trunk.b)]
    lanes = f"{device.name} {port[:-1]}"
    serial = next((serial for jack, serial in plugs if port in LANES and jack[:-1] == lanes), "")
    reading = {"name": row["name"], "status": "no-link", "sfp-module-present": _flag(serial)}
    if serial:
        reading["sfp-vendor-serial"] = serial
    gbps = _gbps(lab, device, port)
    if gbps:
        fec = "fec91" if row["fec-mode"] == "auto" else row["fec-mode"]
        reading |= {"status": "link-ok", "rate": f"{gbps}Gbps", "fec": fec}
    return reading
