"""Judges what several tools show in their own ways: links, addresses and MTUs of the ports."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from ipaddress import IPv4Interface, IPv4Network

from cluster.network.plan import JUMBO_MTU
from cluster.network.wiring import HALVES, PORTS
from cluster.text import listed
from cluster.validation.checks.network.links import FULL_SPEED_MBPS
from cluster.validation.explain.kind import Reading

ROCE_JUMBO_MTU = 4096
CABLE_IT = (
    "Push the cable in at both ends, see that the far end is on, and reboot with the cable in."
)
ADDRESS_IT = (
    "Give each half a static address in a subnet of its own. Patchbay's network plan does that."
)
FORCE_200G = "On a switch, turn auto-negotiation off for that port and force 200G (200G-baseCR4)."


def port_of(name: str | None) -> int | None:
    """Return the port of an interface or an RDMA device, going by its factory name."""
    match = re.fullmatch(r"(?:en(?=.*np)|roce)(?:P\d+)?p\d+s\d+f([01])(?:np[01])?", name or "")
    return int(match[1]) if match else None


def on_fabric(name: str | None) -> bool:
    return port_of(name) is not None


def ports_of(names: Iterable[str]) -> list[int]:
    return sorted({port for port in map(port_of, names) if port is not None})


def ports_up(states: Mapping[str, bool]) -> list[int]:
    return ports_of(name for name, up in states.items() if up)


def judge_links(reading: Reading, states: Mapping[str, bool]) -> None:
    """Judge the links. A port that is down beside one that is up just has no cable."""
    linked = ports_up(states)
    for port in linked:
        up = [name for name in states if port_of(name) == port and states[name]]
        down = [name for name in states if port_of(name) == port and not states[name]]
        if down:
            summary = (
                f"Port {port} is only half up: {listed(down)} is down while {listed(up)} is up."
                " One half carries only about 110 Gb/s."
            )
            fix = "Bring that interface up and give it an address, or reboot."
            reading.add("fail", "link.halves", summary, fix)
        else:
            halves = ": these are the two halves of one cable" if len(up) == len(HALVES) else ""
            reading.add("pass", "link.up", f"Port {port} is up ({listed(up)}){halves}.")
    others = [name or "The port" for name, up in states.items() if up and not on_fabric(name)]
    if others:
        reading.add("pass", "link.up", f"{listed(others)} {'are' if others[1:] else 'is'} up.")
    idle = [port for port in ports_of(states) if port not in linked]
    if states and not any(states.values()):
        if len(idle) == len(PORTS):
            reading.add("fail", "link.down", "Both ports are down: no cable has a link.", CABLE_IT)
        else:
            names = listed(name or "the port" for name in states)
            summary = f"There is no link on {names}. That is normal only without a cable."
            reading.add("warn", "link.down", summary, CABLE_IT)
    elif idle:
        summary = f"Port {idle[0]} is down, which is normal for a port without a cable."
        reading.add("info", "link.idle", summary)
    elif len(linked) == len(PORTS):
        reading.add("info", "link.cables", "Both ports are up, so this node has 2 cables.")


def judge_speed(reading: Reading, name: str, gbps: float, note: str = "") -> None:
    runs = f"{name} runs at {gbps:g} Gb/s"
    if gbps * 1000 >= FULL_SPEED_MBPS:
        reading.add("pass", "link.speed", f"{runs}, the full speed.{note}")
    else:
        fix = f"{FORCE_200G} On a direct cable, reseat or change it and reboot."
        reading.add("fail", "link.speed", f"{runs} instead of {FULL_SPEED_MBPS // 1000}.", fix)


def judge_addresses(reading: Reading, addresses: Mapping[str, Sequence[IPv4Interface]]) -> None:
    """Judge the addresses of the 200G interfaces that are in use."""
    holders: dict[IPv4Network, dict[str, None]] = defaultdict(dict)
    for name, own in addresses.items():
        stray = [address for address in own if address.is_link_local]
        if stray:
            summary = (
                f"{name} has the link-local address {stray[0]}, which it gave itself. It can differ"
                " between nodes and boots, and so can the GID tables that NCCL relies on."
            )
            reading.add("warn", "address.link_local", summary, ADDRESS_IT)
        elif not own:
            summary = f"{name} has no IPv4 address, so NCCL cannot use that half of the cable."
            reading.add("warn", "address.missing", summary, ADDRESS_IT)
        for address in own:
            if not address.is_link_local:
                holders[address.network][name] = None
    judge_subnets(reading, holders)


def judge_subnets(reading: Reading, holders: Mapping[IPv4Network, Collection[str]]) -> None:
    for network, names in holders.items():
        if len(names) > 1:
            summary = (
                f"{listed(names)} are in the same subnet, {network}."
                " It can work, but Linux cannot tell which of them to use."
            )
            reading.add("warn", "address.subnet", summary, ADDRESS_IT)
        else:
            summary = f"{listed(names)} has a subnet of its own, {network}."
            reading.add("pass", "address.subnet", summary)


def judge_mtus(reading: Reading, sizes: Mapping[str, int], jumbo: int = JUMBO_MTU) -> None:
    fix = f"Set `mtu: {JUMBO_MTU}` in netplan on both ends. Patchbay's network plan does that."
    for port in PORTS:
        halves = {name: size for name, size in sizes.items() if port_of(name) == port}
        if len(set(halves.values())) > 1:
            each = listed(f"{name} has {size}" for name, size in halves.items())
            summary = f"The halves of Port {port} differ in MTU: {each}."
            reading.add("warn", "mtu.match", summary, fix)
    small = {name or "the port": size for name, size in sizes.items() if size < jumbo}
    if small:
        summary = (
            f"Jumbo frames are off on {listed(small)} (MTU {listed(sorted(set(small.values())))})."
            " That works, but can cost a sixth of the speed."
        )
        reading.add("info", "mtu.jumbo", summary, fix)
