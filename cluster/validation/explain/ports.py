"""Judges what several tools show in their own ways: links, addresses and MTUs of the ports."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Interface, IPv4Network

from cluster.network.plan import JUMBO_MTU
from cluster.network.wiring import HALVES, PORTS
from cluster.results import Result
from cluster.text import listed
from cluster.validation.checks.network.links import FULL_SPEED_MBPS
from cluster.validation.explain.kind import finding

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


def ports_up(states: Mapping[str, bool]) -> list[int]:
    return sorted(
        {port for name, up in states.items() if up and (port := port_of(name)) is not None}
    )


def judge_links(states: Mapping[str, bool]) -> Iterator[Result]:
    """Judge the links. A port that is down beside one that is up just has no cable."""
    for port in ports_up(states):
        up, down = (
            [n for n in states if port_of(n) == port and states[n] is wanted]
            for wanted in (True, False)
        )
        if down:
            summary = (
                f"Port {port} is only half up: {listed(down)} is down while {listed(up)} is up."
            )
            fix = "Bring that interface up and give it an address, or reboot."
            yield finding(
                "fail", "link.halves", f"{summary} One half carries only about 110 Gb/s.", fix
            )
        else:
            halves = ": these are the two halves of one cable" if len(up) == len(HALVES) else ""
            yield finding("pass", "link.up", f"Port {port} is up ({listed(up)}){halves}.")
    others = [name or "The port" for name, up in states.items() if up and not on_fabric(name)]
    if others:
        yield finding("pass", "link.up", f"{listed(others)} {'are' if others[1:] else 'is'} up.")
    idle = sorted({*ports_up(dict.fromkeys(states, True))} - {*ports_up(states)})
    if states and not any(states.values()):
        if len(idle) == len(PORTS):
            yield finding(
                "fail", "link.down", "Both ports are down: no cable has a link.", CABLE_IT
            )
        else:
            summary = f"There is no link on {listed(name or 'the port' for name in states)}."
            yield finding(
                "warn", "link.down", f"{summary} That is normal only without a cable.", CABLE_IT
            )
    elif idle:
        yield finding(
            "info",
            "link.idle",
            f"Port {idle[0]} is down, which is normal for a port without a cable.",
        )
    elif len(ports_up(states)) == len(PORTS):
        yield finding("info", "link.cables", "Both ports are up, so this node has 2 cables.")


def judge_speed(name: str, gbps: float, note: str = "") -> Result:
    if gbps * 1000 >= FULL_SPEED_MBPS:
        return finding("pass", "link.speed", f"{name} runs at {gbps:g} Gb/s, the full speed.{note}")
    summary = f"{name} runs at {gbps:g} Gb/s instead of {FULL_SPEED_MBPS // 1000}."
    return finding(
        "fail",
        "link.speed",
        summary,
        f"{FORCE_200G} On a direct cable, reseat or change it and reboot.",
    )


def judge_addresses(addresses: Mapping[str, Sequence[IPv4Interface]]) -> Iterator[Result]:
    """Judge the addresses of the 200G interfaces that are in use."""
    holders: dict[IPv4Network, dict[str, None]] = defaultdict(dict)
    for name, own in addresses.items():
        stray = [address for address in own if address.is_link_local]
        if stray:
            summary = f"{name} has the link-local address {stray[0]}, which it gave itself."
            why = (
                "It can differ between nodes and boots,"
                " and so can the GID tables that NCCL relies on."
            )
            yield finding("warn", "address.link_local", f"{summary} {why}", ADDRESS_IT)
        elif not own:
            summary = f"{name} has no IPv4 address, so NCCL cannot use that half of the cable."
            yield finding("warn", "address.missing", summary, ADDRESS_IT)
        for address in own:
            if not address.is_link_local:
                holders[address.network][name] = None
    yield from judge_subnets({network: list(names) for network, names in holders.items()})


def judge_subnets(holders: Mapping[IPv4Network, Sequence[str]]) -> Iterator[Result]:
    for network, names in holders.items():
        if names[1:]:
            summary = (
                f"{listed(names)} are in the same subnet, {network}."
                " It can work, but Linux cannot tell which of them to use."
            )
            yield finding("warn", "address.subnet", summary, ADDRESS_IT)
        else:
            yield finding(
                "pass", "address.subnet", f"{names[0]} has a subnet of its own, {network}."
            )


def judge_mtus(sizes: Mapping[str, int], jumbo: int = JUMBO_MTU) -> Iterator[Result]:
    fix = f"Set `mtu: {JUMBO_MTU}` in netplan on both ends. Patchbay's network plan does that."
    for port in PORTS:
        halves = {name: size for name, size in sizes.items() if port_of(name) == port}
        if len(set(halves.values())) > 1:
            each = listed(f"{name} has {size}" for name, size in halves.items())
            yield finding(
                "warn", "mtu.match", f"The halves of Port {port} differ in MTU: {each}.", fix
            )
    small = {name or "the port": size for name, size in sizes.items() if size < jumbo}
    if small:
        summary = (
            f"Jumbo frames are off on {listed(small)} (MTU {listed(sorted(set(small.values())))})."
        )
        yield finding(
            "info", "mtu.jumbo", f"{summary} That works, but can cost a sixth of the speed.", fix
        )
