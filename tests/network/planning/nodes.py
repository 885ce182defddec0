"""Facts of made-up nodes, for the planning code."""

import json
from ipaddress import ip_interface

from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw

NICS = {
    "enp1s0f0np0": "0000:01:00.0",
    "enP2p1s0f0np0": "0002:01:00.0",
    "enp1s0f1np1": "0000:01:00.1",
    "enP2p1s0f1np1": "0002:01:00.1",
}


def node(
    name, files=None, addresses=None, mtu=1500, routes=None, ssh="10.0.0.1 5 10.0.0.2 22", nm=False
):
    addresses = {"enP7s7": "10.0.0.2/24"} | (addresses or {})
    rows, table = [], list(routes or [{"dst": "default", "gateway": "10.0.0.1", "dev": "enP7s7"}])
    for index, interface in enumerate(("enP7s7", *NICS)):
        held = [ip_interface(addresses[interface])] if interface in addresses else []
        info = [
            {"family": "inet", "local": str(a.ip), "prefixlen": a.network.prefixlen} for a in held
        ]
        mac = f"10:20:30:40:50:0{index}"
        rows.append(
            {
                "ifname": interface,
                "address": mac,
                "mtu": mtu,
                "flags": ["UP", "LOWER_UP"],
                "addr_info": info,
            }
        )
        table += [{"dst": str(address.network), "dev": interface} for address in held]
    raw = Raw(
        files={f"/sys/class/net/{nic}/device/vendor": "0x15b3" for nic in NICS} | (files or {}),
        links={f"/sys/class/net/{nic}/device": f"/sys/devices/{pci}" for nic, pci in NICS.items()},
        commands={
            "addresses": Output(0, json.dumps(rows)),
            "routes": Output(0, json.dumps(table)),
            "managers": Output(0, "active\ninactive" if nm else "inactive\nactive"),
        },
        login={"ssh_connection": ssh},
    )
    return NodeFacts(name, raw)
