"""Uses ARP to find which addresses on the LAN belong to a unit, by its ports' MAC addresses."""

import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from typing import Protocol

from cluster.nodes.facts.hardware import Hardware
from cluster.nodes.facts.network import arp
from tasks.agent.host import Host
from tasks.remote.agent_client import AgentClient

DISCARD_PORT = 9
DIAL_SECONDS = 0.02  # only to make the kernel ask; nobody needs to accept
ANSWER_SECONDS = 1.1  # the kernel asks a second time after 1 s
BLOCK = 256  # addresses at a time, since the kernel's table holds 1,024
MAX_PREFIX = 22  # of a larger LAN, the part of this size around the old address is asked


class Observer(Protocol):
    """A machine on the LAN that can make ARP requests and read its ARP table."""

    def dial(self, calls: list[tuple[str, str, int]]) -> None: ...

    def table(self) -> str: ...


class Here:
    def dial(self, calls: list[tuple[str, str, int]]) -> None:
        Host().dial_tcp(calls, DIAL_SECONDS)

    def table(self) -> str:
        return Host().read(arp.TABLE) or ""


class Peer:
    def __init__(self, agent: AgentClient) -> None:
        self._agent = agent

    def dial(self, calls: list[tuple[str, str, int]]) -> None:
        self._agent.call("dial", {"calls": calls, "timeout": DIAL_SECONDS})

    def table(self) -> str:
        return self._agent.gather(arp.TABLE_REQUEST, timeout=1).text(arp.TABLE)


def mac_of(address: str) -> str:
    """Return the MAC that this machine sends to for the address. It is empty behind a router."""
    entries = arp.parse_table(Here().table())
    return next((entry.mac for entry in entries if str(entry.address) == address), "")


def is_this_machine(unit: Hardware) -> bool:
    """Say whether the panel runs on that unit, which its own ARP table would never list."""
    return any(
        (Host().read(path) or "").strip() in unit.macs
        for path in Host().glob("/sys/class/net/*/address")
    )


def own_address(lan: IPv4Network, address: str) -> str:
    """Return this machine's address on the LAN, on the way to `address`.

    It is empty if there is none, or no ARP table.
    """
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address, DISCARD_PORT))  # it sends nothing
        own = probe.getsockname()[0]
        if IPv4Address(own) in lan and Here().table():
            return str(own)
    return ""


def blocks(lan: IPv4Network, former: IPv4Address) -> list[list[IPv4Address]]:
    """Return the addresses to ask for, those nearest to the former one first."""
    part = IPv4Network((former, max(lan.prefixlen, MAX_PREFIX)), strict=False)
    addresses = sorted(part.hosts(), key=lambda address: abs(int(address) - int(former)))[1:]
    return [addresses[start : start + BLOCK] for start in range(0, len(addresses), BLOCK)]


def addresses_of(unit: Hardware, former: IPv4Address, observer: Observer) -> Iterator[str]:
    """Yield each other address on the unit's LAN for which one of its ports answers."""
    for block in blocks(unit.lan, former) if unit.lan else ():
        observer.dial([("", str(address), DISCARD_PORT) for address in block])
        time.sleep(ANSWER_SECONDS)
        answering = {
            entry.address for entry in arp.parse_table(observer.table()) if entry.mac in unit.macs
        }
        yield from (str(address) for address in block if address in answering)
