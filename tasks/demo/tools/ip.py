"""Simulates `ip`, `ss` and `ping`."""

import json
from ipaddress import IPv4Address, IPv4Interface

from tasks.demo.arguments import option
from tasks.demo.engines import servers
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process, Unsupported
from tasks.demo.state.kernel import EVERYWHERE, Interface, Route, destination

NOT_PERMITTED = "RTNETLINK answers: Operation not permitted"
MTU_RANGE = range(68, 9979)
PING_HEADERS = 28


def ip(process: Process, args: list[str]) -> None:
    try:
        match args:
            case ["-j", "address"]:
                rows = map(_interface_row, process.kernel.interfaces.values())
                process.print(json.dumps(list(rows)))
            case ["-j", "-4", "route"] | ["-j", "-4", "route", "show", "table", "all"]:
                process.print(json.dumps([_route_row(*pair) for pair in process.kernel.routes()]))
            case ["link", "set", "dev", name, *changes]:
                _set_link(_to_change(process, name), changes)
            case ["address", "add" | "delete" as verb, address, "dev", name]:
                interface = _to_change(process, name)
                _set_address(interface, IPv4Interface(address), wanted=verb == "add")
            case ["route", "add" | "replace", to, *rest]:
                _replace_route(_to_change(process, option(rest, "dev")), to, rest)
            case ["route", "del" | "delete", to, *rest]:
                _delete_route(_to_change(process, option(rest, "dev")), to)
            case ["neigh", "flush", "dev", name]:
                _to_change(process, name)  # these units remember no ARP answers
            case _:
                raise Unsupported
    except ValueError as error:
        raise Exit(f"Error: {error}.") from None


def _to_change(process: Process, name: str) -> Interface:
    interface = process.interface(name)
    process.need_root(NOT_PERMITTED, 2)
    return interface


def _interface_row(interface: Interface) -> dict[str, object]:
    state = ["UP", "LOWER_UP" if interface.linked else "NO-CARRIER"] if interface.up else []
    kind = ["LOOPBACK"] if interface.name == "lo" else ["BROADCAST", "MULTICAST"]
    return {
        "ifindex": interface.index,
        "ifname": interface.name,
        "flags": kind + state,
        "mtu": interface.mtu,
        "address": interface.mac,
        "addr_info": [
            {"family": "inet", "local": str(address.ip), "prefixlen": address.network.prefixlen}
            | ({"dynamic": True} if interface.leased else {})
            for address in interface.addresses
        ],
    }


def _route_row(interface: Interface, route: Route) -> dict[str, object]:
    optional = {
        "gateway": route.via and str(route.via),
        "protocol": route.protocol != "boot" and route.protocol,
        "prefsrc": route.source and str(route.source),
        "metric": route.metric,
    }
    return {
        "dst": "default" if route.to == EVERYWHERE else str(route.to).removesuffix("/32"),
        "dev": interface.name,
        **{key: value for key, value in optional.items() if value},
        "flags": [] if interface.linked else ["linkdown"],
    }


def _set_link(interface: Interface, changes: list[str]) -> None:
    mtu = option(changes, "mtu")
    if mtu:
        if int(mtu) not in MTU_RANGE:
            raise Exit("Error: mtu is outside the device's range.", 2)
        interface.mtu = int(mtu)
    interface.up = "up" in changes or (interface.up and "down" not in changes)


def _set_address(interface: Interface, address: IPv4Interface, wanted: bool) -> None:
    if wanted == (address in interface.addresses):
        raise Exit(f"Error: ipv4: Address {'already assigned' if wanted else 'not found'}.", 2)
    if wanted:
        interface.addresses.append(address)
    else:
        interface.addresses.remove(address)
        interface.routes = [
            route for route in interface.routes if not route.via or _on_link(interface, route.via)
        ]


def _on_link(interface: Interface, address: IPv4Address) -> bool:
    return any(address in own.network for own in interface.addresses)


def _replace_route(interface: Interface, to: str, words: list[str]) -> None:
    via, source = (
        IPv4Address(text) if (text := option(words, name)) else None for name in ("via", "src")
    )
    if via and not _on_link(interface, via):
        raise Exit("Error: Nexthop has invalid gateway.", 2)
    metric = int(option(words, "metric", default="0"))
    new = Route(destination(to), via, source, metric, option(words, "proto", default="boot"))
    others = [old for old in interface.routes if (old.to, old.metric) != (new.to, new.metric)]
    interface.routes = [*others, new]


def _delete_route(interface: Interface, to: str) -> None:
    routes = [route for route in interface.routes if route.to == destination(to)]
    if not routes:
        raise Exit("RTNETLINK answers: No such process", 2)
    interface.routes.remove(routes[0])


def ss(process: Process, args: list[str]) -> None:
    if args[:3] == ["-Htn", "state", "established"]:
        in_use = (
            port for port in servers.established(process.unit) if args[-1].endswith(f":{port}")
        )
        process.print(*(f"0 0 0.0.0.0:{port} 0.0.0.0:*" for port in in_use))
        return
    if args[:1] != ["-Hltn"]:
        raise Unsupported
    hosts = dict.fromkeys((22, *process.kernel.listeners), "0.0.0.0")
    hosts |= servers.addresses(process.unit)
    only = " ".join(args[1:]).rpartition(":")[2]  # as in `sport = :8000`
    for port in sorted(hosts):
        if only in ("", str(port)):
            process.print(f"LISTEN 0      128    {hosts[port]}:{port} 0.0.0.0:*")


def ping(process: Process, args: list[str]) -> None:
    size = int(option(args, "-s", default="56")) + PING_HEADERS
    if not wires.answers_ping(process.unit, option(args, "-I"), args[-1], size):
        process.sleep(float(option(args, "-w", default="1")) * process.unit.lab.pace)
        process.print("1 packets transmitted, 0 received, 100% packet loss, time 0ms")
        raise Exit
    process.print("1 packets transmitted, 1 received, 0% packet loss, time 0ms")
