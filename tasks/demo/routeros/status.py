"""The menus as they read: the settings, and what the switch sees on its wires."""

from typing import TYPE_CHECKING

from tasks.demo.routeros.menus import BRIDGE, ETHERNET, LANES, MEMBER, PORTS, SCHEDULER, Row
from tasks.demo.routeros.network import LAN, Jack

if TYPE_CHECKING:
    from tasks.demo.routeros.device import Device

BOARD = "CRS812-8DS-2DQ-2DDQ"
LAN_MAC = "02:5A:20:00:00:01"


def _flag(value: object) -> str:
    return "true" if value else "false"


def _port_id(jack: Jack | None) -> str:
    return f"0x80.{PORTS.index(jack.port) + 1 if jack else 1}"


def _stations(device: "Device") -> list[tuple[Jack, str]]:
    """Every interface with a carrier on any of the lab's switches, and its MAC."""
    return [
        (Jack.of(cable.jack), interface.mac.upper())
        for unit in device.lab.units.values()
        for interface in unit.kernel.interfaces.values()
        if interface.function
        and interface.carrier
        and (cable := unit.cable(interface.function.port))
        and cable.jack
    ]


def _gbps(device: "Device", port: str) -> int:
    jack, lab = Jack(device.name, port), device.lab
    units = [
        lab[cable.ends[0].rpartition(":")[0]]
        for cable in lab.cables
        if cable.jack == " ".join(jack)
    ]
    return lab.network.speeds.get(jack, 0) * all(unit.running for unit in units)


def read(device: "Device", path: str) -> list[Row] | Row:
    if path == "system/resource":
        return {
            "board-name": BOARD,
            "platform": "MikroTik",
            "version": f"{device.make.version} (stable)",
        }
    if path == "file":
        return [{"name": name, "type": "backup"} for name in device.files]
    if path == f"{BRIDGE}/host":
        return _hosts(device)
    return [shown(device, path, row) for row in device.rows(path)]


def shown(device: "Device", path: str, row: Row) -> Row:
    index = int(row[".id"][1:], 16)
    if path == ETHERNET:
        settings = {
            key: value
            for key, value in row.items()
            if key != "speed" or row["auto-negotiation"] == "false"
        }
        return settings | {
            "mac-address": device.mac(index),
            "running": _flag(_gbps(device, row["default-name"])),
        }
    if path == BRIDGE:
        return row | {"mac-address": device.mac(index)}
    if path == SCHEDULER:
        return row | ({"next-run": "2026-01-01 00:00:00"} if row["interval"] != "0s" else {})
    if path != MEMBER:
        return row
    network, jack = (
        device.lab.network,
        Jack(device.name, device.find(ETHERNET, name=row["interface"])["default-name"]),
    )
    if not (jack in network.bridges and _gbps(device, jack.port)):
        return row | {
            "hw-offload": _flag(network.is_offloaded(jack)),
            "inactive": "true",
            "status": "inactive",
        }
    role, upper = network.roles.get(jack, "designated"), network.designated.get(jack, jack)
    return row | {
        "hw-offload": _flag(network.is_offloaded(jack)),
        "inactive": "false",
        "status": "in-bridge",
        "role": f"{role}-port",
        "forwarding": _flag(role != "alternate"),
        "port-id": _port_id(jack),
        "designated-bridge-id": (
            f"0x8000.{device.lab.switches[upper.switch].mac(1) if upper else LAN_MAC}"
        ),
        "designated-port-id": _port_id(upper),
    }


def _hosts(device: "Device") -> list[Row]:
    network, rows = device.lab.network, []
    sources = [
        (jack, network.bridges[jack], mac)
        for jack, mac in _stations(device)
        if jack in network.bridges
    ]
    for bridge in device.menus[BRIDGE]:
        here = (device.name, bridge["name"])
        rows.append(
            {
                "bridge": here[1],
                "mac-address": device.mac(1),
                "on-interface": here[1],
                "local": "true",
            }
        )
        for jack, there, mac in [*sources, (None, LAN, LAN_MAC)]:
            way = network.way(here, there)
            if way is not None and (at := way[0].out if way else jack):
                label = device.port(at.port)["name"]
                rows.append(
                    {"bridge": here[1], "mac-address": mac, "on-interface": label, "local": "false"}
                )
    return [{".id": f"*{number:X}"} | row for number, row in enumerate(rows, 1)]


def monitor(device: "Device", row: Row) -> Row:
    """Every lane of a cage reads the module that is in it."""
    port, lab = row["default-name"], device.lab
    plugs = [(cable.jack, cable.serial) for cable in lab.cables]
    plugs += [(end, trunk.serial) for trunk in lab.trunks for end in (trunk.a, trunk.b)]
    serial = next(
        (
            serial
            for jack, serial in plugs
            if port in LANES and jack[:-1] == f"{device.name} {port[:-1]}"
        ),
        "",
    )
    found = {"name": row["name"], "status": "no-link", "sfp-module-present": _flag(serial)}
    found |= {"sfp-vendor-serial": serial} if serial else {}
    negotiates = row["auto-negotiation"] == "true"
    gbps = _gbps(device, port)
    if gbps:
        fec = "fec91" if row["fec-mode"] == "auto" else row["fec-mode"]
        found |= {"status": "link-ok", "rate": f"{gbps}Gbps", "full-duplex": "true", "fec": fec}
    return found | {
        "auto-negotiation": "disabled" if not negotiates else "done" if gbps else "failed"
    }
