"""Simulates iproute2's `ip` and `ss`."""

import json
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from tasks.demo.arguments import option
from tasks.demo.engines import servers
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process, unsupported
from tasks.demo.state.kernel import EVERYWHERE, Interface, Route

NOT_PERMITTED = "RTNETLINK answers: Operation not permitted"
MTU_RANGE = range(68, 9979)


def ip(process: Process, args: list[str]) -> None:
    words = [arg for arg in args if not arg.startswith("-")]
    try:
        match words:
            case ["address" | "addr" | "link"] | ["address" | "addr" | "link", "show", *_] if (
                "-j" in args
            ):
                named = (
                    [_device(process, words[-1])]
                    if len(words) > 2
                    else process.kernel.interfaces.values()
                )
                process.print(json.dumps([_interface_row(interface) for interface in named]))
            case ["route"] | ["route", "show"] | ["route", "show", "table", "all" | "main"] if (
                "-j" in args
            ):
                process.print(json.dumps([_route_row(*pair) for pair in process.kernel.routes()]))
            case ["route", "get", address, *_] if "-j" in args:
                process.print(json.dumps([_route_get(process, IPv4Address(address))]))
            case ["link", "set", "dev", name, *changes] | ["link", "set", name, *changes]:
                _set_link(_to_change(process, name), changes)
            case ["address" | "addr", "add" | "delete" | "del" as verb, address, "dev", name]:
                _set_address(
                    _to_change(process, name), IPv4Interface(address), wanted=verb == "add"
                )
            case ["route", "add" | "replace", to, *rest]:
                _replace_route(_to_change(process, option(rest, "dev")), to, rest)
            case ["route", "del" | "delete", to, *rest]:
                _delete_route(_to_change(process, option(rest, "dev")), to)
            case ["neigh", "flush", "dev", name]:
                _to_change(process, name)  # these units remember no ARP answers
            case _:
                raise unsupported("ip", args)
    except ValueError as error:
        raise Exit(f"Error: {error}.") from None


def _device(process: Process, name: str) -> Interface:
    if name not in process.kernel.interfaces:
        raise Exit(f'Cannot find device "{name}"')
    return process.kernel.interfaces[name]


def _to_change(process: Process, name: str) -> Interface:
    interface = _device(process, name)
    process.need_root(NOT_PERMITTED, 2)
    return interface


def _interface_row(interface: Interface) -> dict[str, object]:
    state = ["UP", "LOWER_UP" if interface.linked else "NO-CARRIER"] if interface.up else []
    return {
        "ifindex": interface.index,
        "ifname": interface.name,
        "flags": [
            *(["LOOPBACK"] if interface.name == "lo" else ["BROADCAST", "MULTICAST"]),
            *state,
        ],
        "mtu": interface.mtu,
        "operstate": "UP" if interface.carrier else "DOWN",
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


def _route_get(process: Process, address: IPv4Address) -> dict[str, object]:
    row: dict[str, object] = {
        "dst": str(address),
        "prefsrc": str(wires.source_for(process.unit, address)),
    }
    if address.is_loopback or process.kernel.holder_of(address):
        return row | {"type": "local", "dev": "lo"}
    chosen = process.kernel.route_to(address)
    if not chosen:
        raise Exit("RTNETLINK answers: Network is unreachable", 2)
    interface, route = chosen
    return row | {"dev": interface.name} | ({"gateway": str(route.via)} if route.via else {})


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
    network = EVERYWHERE if to == "default" else IPv4Network(to)
    new = Route(
        network, via, source, int(option(words, "metric") or 0), option(words, "proto") or "boot"
    )
    others = [old for old in interface.routes if (old.to, old.metric) != (new.to, new.metric)]
    interface.routes = [*others, new]


def _delete_route(interface: Interface, to: str) -> None:
    network = EVERYWHERE if to == "default" else IPv4Network(to)
    routes = [route for route in interface.routes if route.to == network]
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
    if not args or not set("ltn") <= set(args[0]):
        raise unsupported("ss", args)
    hosts = dict.fromkeys((22, *process.kernel.listeners), "0.0.0.0")
    hosts |= servers.addresses(process.unit)
    only = " ".join(args[1:]).rpartition(":")[2].strip(" )")  # as in `sport = :8000`
    for port in sorted(hosts):
        if only in ("", str(port)):
            process.print(f"LISTEN 0      128    {hosts[port]}:{port} 0.0.0.0:*")
