"""Simulates iputils' `ping`, for one packet."""

from ipaddress import IPv4Address

from tasks.demo.arguments import option
from tasks.demo.network import wires
from tasks.demo.process import Exit, Process

HEADERS = 28


def ping(process: Process, args: list[str]) -> None:
    unit = process.unit
    origin = option(args, "-I")
    size = int(option(args, "-s", default="56"))
    device = origin if origin in process.kernel.interfaces else ""
    try:
        address = IPv4Address(args[-1])
        source = (
            IPv4Address(origin)
            if origin and not device
            else wires.source_for(unit, address, device)
        )
    except ValueError:
        raise Exit(f"ping: {args[-1]}: Name or service not known", 2) from None
    if source and not source.is_loopback and not process.kernel.holder_of(source):
        raise Exit("ping: bind: Cannot assign requested address", 2)
    chosen = process.kernel.route_to(address, device)
    if not source or not (chosen or source == address):
        raise Exit("ping: connect: Network is unreachable", 2)
    process.print(
        f"PING {address} ({address}) from {source} : {size}({size + HEADERS}) bytes of data.", ""
    )
    process.print(f"--- {address} ping statistics ---")
    own_mtu = chosen[0].mtu if chosen else size + HEADERS
    if option(args, "-M") == "do" and size + HEADERS > own_mtu:
        process.print("1 packets transmitted, 0 received, +1 errors, 100% packet loss, time 0ms")
        raise Exit(f"ping: local error: message too long, mtu={own_mtu}")
    path = wires.round_trip(unit, address, source, device)
    if not path or min(size + HEADERS, own_mtu) > path.mtu:
        process.sleep(float(option(args, "-w", "-W", default="1")) * unit.lab.pace)
        process.print("1 packets transmitted, 0 received, 100% packet loss, time 0ms")
        raise Exit
    delay = f"{0.03 + 0.2 * len(path.hops):.3f}"
    process.print("1 packets transmitted, 1 received, 0% packet loss, time 0ms")
    process.print(f"rtt min/avg/max/mdev = {delay}/{delay}/{delay}/0.000 ms")
