"""`NodeFacts`: everything that one node reported, parsed on demand."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Literal, TypeVar

from cluster.nodes.facts import identity
from cluster.nodes.facts.network import arp, ethtool, firewall, ip, netconfig, nic
from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.system import gpu
from cluster.results import Problem
from cluster.text import last_line, listed

T = TypeVar("T")
Renderer = Literal["networkd", "NetworkManager"]

# Enough to follow links and addresses, and quick enough to ask for many times a second.
LINK_REQUEST = nic.REQUEST | Request(
    commands={
        "addresses": ["ip", "-j", "address"],
        "routes": ["ip", "-j", "-4", "route", "show", "table", "all"],
    }
)
NETWORK_REQUEST = (
    LINK_REQUEST
    | identity.REQUEST
    | arp.REQUEST
    | Request(
        files=(
            "/run/systemd/netif/links/*",
            "/sys/class/net/*/ifindex",
            "/proc/sys/net/ipv4/conf/*/forwarding",
        ),
        commands={
            "managers": ["systemctl", "is-active", "NetworkManager", "systemd-networkd"],
            "managed": ["nmcli", "-t", "-f", "DEVICE,TYPE,STATE", "device"],
        },
    )
)
REQUEST = NETWORK_REQUEST | gpu.REQUEST
ROOT_REQUEST = identity.ROOT_REQUEST | netconfig.ROOT_REQUEST | firewall.FORWARD_REQUEST
ROOT_REQUEST |= Request(files=("/etc/sysctl.d/*patchbay*",))

FABRIC_DRIVER = "mlx5_core"
PORT_PREFIXES = ("en", "eth", "wl")  # of wired and wireless ports, and of VLANs on them


@dataclass(frozen=True)
class Saved:
    """The settings that an interface will have after a reboot."""

    stanzas: tuple[netconfig.Stanza, ...]

    @property
    def addresses(self) -> set[IPv4Interface]:
        # Netplan joins the lists of all files.
        return {address for stanza in self.stanzas for address in stanza.addresses}

    @property
    def mtu(self) -> int:
        return next((stanza.mtu for stanza in reversed(self.stanzas) if stanza.mtu), 1500)

    @property
    def dhcp(self) -> bool:
        return next(
            (stanza.dhcp for stanza in reversed(self.stanzas) if stanza.dhcp is not None), False
        )

    @property
    def default_route(self) -> bool:
        return any(stanza.default_route for stanza in self.stanzas)

    @property
    def routes(self) -> set[tuple[IPv4Network, IPv4Address]]:
        return {route for stanza in self.stanzas for route in stanza.routes}

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(stanza.path for stanza in self.stanzas))


@dataclass(frozen=True)
class NodeFacts:
    name: str
    raw: Raw

    def plus(self, raw: Raw) -> "NodeFacts":
        """Return these facts with a further answer of the node."""
        return NodeFacts(self.name, self.raw | raw)

    def _parse_command(self, command: str, parse: Callable[[str], T]) -> T:
        output = self.raw.commands[command]
        if not output.ok:
            summary = f"{self.name} could not list its {command}: {last_line(output.err)}"
            fix = f"On {self.name}, run: sudo apt install iproute2"
            raise Problem("node.tools", summary, fix, [self.name])
        try:
            return parse(output.out)
        except ValueError as error:
            raise self._unreadable(command, str(error)) from None

    def _unreadable(self, what: str, cause: str) -> Problem:
        summary = f"What {self.name} reported as its {what} could not be read ({cause[:200]})."
        fix = "Try again. If it happens again, please report it."
        return Problem("node.report", summary, fix, [self.name])

    @cached_property
    def identity(self) -> identity.Identity:
        return identity.parse_identity(self.raw)

    @cached_property
    def interfaces(self) -> dict[str, ip.Interface]:
        return self._parse_command("addresses", ip.parse_interfaces)

    @cached_property
    def routes(self) -> tuple[ip.Route, ...]:
        return self._parse_command("routes", ip.parse_routes)

    @cached_property
    def functions(self) -> dict[tuple[int, str], nic.Function]:
        """Return the NIC's halves. Without a cable there are none: it leaves the bus after boot."""
        unidentified = nic.unidentified(self.raw)
        if unidentified:
            raise self._unreadable("network cards", f"no vendor's id for {listed(unidentified)}")
        return nic.parse_functions(self.raw, self.interfaces)

    @cached_property
    def config(self) -> netconfig.NetConfig | None:
        return netconfig.parse_netconfig(self.raw)

    @cached_property
    def fabric_interfaces(self) -> list[ip.Interface]:
        return [function.interface for function in self.functions.values()]

    @cached_property
    def fabric_names(self) -> set[str]:
        return {interface.name for interface in self.fabric_interfaces}

    def halves_of(self, port: int) -> list[ip.Interface]:
        return [function.interface for function in self.functions.values() if function.port == port]

    @property
    def linked_names(self) -> list[str]:
        """Return the 200G interfaces that have a link."""
        return [interface.name for interface in self.fabric_interfaces if interface.carrier]

    @cached_property
    def lan_ports(self) -> list[ip.Interface]:
        """Return the other wired and wireless ports. A bond or bridge stands for its members."""
        names = {
            port.master or name
            for name, port in self.interfaces.items()
            if name.startswith(PORT_PREFIXES) and name.partition(".")[0] not in self.fabric_names
        }
        return [interface for name, interface in self.interfaces.items() if name in names]

    def _ssh_address(self, end: int) -> IPv4Address | None:
        try:
            return IPv4Address(self.ssh_ends[end].removeprefix("::ffff:"))
        except (LookupError, ValueError):  # over IPv6, or not set
            return None

    @property
    def panel_address(self) -> IPv4Address | None:
        """Return the address that the panel's SSH comes from, as this node sees it."""
        return self._ssh_address(0)

    @property
    def ssh_address(self) -> IPv4Address | None:
        return self._ssh_address(1)

    @property
    def ssh_ends(self) -> list[str]:
        """Return the panel's address and this node's, as text, since they may be IPv6."""
        return self.raw.login.get("ssh_connection", "").split()[0:3:2]

    def ipv6_holders(self, addresses: Iterable[str]) -> list[str]:
        """Return the names of the interfaces that hold any of these addresses."""
        wanted = {address.partition("%")[0] for address in addresses}
        return [
            name
            for name, interface in self.interfaces.items()
            for own in interface.ipv6
            if own in wanted
        ]

    def holder_of(self, address: IPv4Address | None) -> ip.Interface | None:
        for interface in self.interfaces.values():
            if any(own.ip == address for own in interface.addresses):
                return interface
        return None

    @cached_property
    def management(self) -> ip.Interface | None:
        """Return the uplink that SSH arrives on.

        If SSH arrives over loopback, a tunnel or the 200G network, return the likeliest uplink.
        """
        routes = sorted(self.routes, key=lambda route: route.metric)
        defaults = [route.device for route in routes if route.is_default]
        uplinks = [
            interface
            for interface in self.interfaces.values()
            if interface.routable
            and interface.carrier
            and interface.name not in ("lo", *self.fabric_names)
        ]
        arrival = self.holder_of(self.ssh_address)
        return min(
            uplinks,
            key=lambda port: (
                port not in self.lan_ports,
                port != arrival,
                defaults.index(port.name) if port.name in defaults else len(defaults),
            ),
            default=None,
        )

    def renderer(self, interface: str = "") -> Renderer:
        """Return the service that configures this interface or, with none named, a new one."""
        index = self.raw.text(f"/sys/class/net/{interface}/ifindex")
        if "\nNETWORK_FILE=" in self.raw.text(f"/run/systemd/netif/links/{index}"):
            return "networkd"
        if self.raw.commands["managers"].out.split()[:1] != ["active"]:
            return "networkd"
        # On Ubuntu, NetworkManager runs for Wi-Fi, and leaves Ethernet alone unless netplan names
        # it as a renderer.
        states = dict(re.findall(r"(?m)^(.+):ethernet:(.+)$", self.raw.stdout("managed") or ""))
        concerned = {states[interface]} if interface in states else set(states.values())
        return "networkd" if concerned == {"unmanaged"} else "NetworkManager"

    def no_link_reason(self, port: int) -> str:
        """Return why the port has no link according to `ethtool`, if that was asked."""
        return ethtool.parse_link(self.raw.stdout(ethtool.report_name(port)) or "").reason

    def is_empty(self, port: int) -> bool:
        """Return whether the port is known to hold no cable."""
        return "No cable" in self.no_link_reason(port)

    def forwards(self, interface: str) -> bool | None:
        """Return whether the interface forwards. `ip_forward` only sets this on all at once."""
        value = self.raw.text(f"/proc/sys/net/ipv4/conf/{interface}/forwarding")
        return {"0": False, "1": True}.get(value)

    def has_route(self, interface: str, to: IPv4Network, via: IPv4Address) -> bool:
        return any(
            (route.device, route.to, route.via, route.table) == (interface, to, via, "main")
            for route in self.routes
        )

    def stanzas_for(self, interface: ip.Interface) -> list[netconfig.Stanza]:
        driver = FABRIC_DRIVER if interface.name in self.fabric_names else ""
        stanzas = self.config.stanzas if self.config else ()
        return [stanza for stanza in stanzas if stanza.matches(interface, driver)]

    def stanzas_of(self, *names: str) -> list[netconfig.Stanza]:
        """Return the stanzas for the interfaces of these names."""
        return [stanza for name in names for stanza in self.stanzas_for(self.interfaces[name])]

    def is_shared(self, stanza: netconfig.Stanza) -> bool:
        """Return whether the stanza is a pattern that may also configure an uplink."""
        return any(
            stanza.matches(interface, driver)
            for name, interface in self.interfaces.items()
            if name not in self.fabric_names
            for driver in ("", *stanza.drivers)
            if not fnmatchcase(FABRIC_DRIVER, driver)
        )

    def saved(self, interface: ip.Interface) -> Saved:
        """Return what the interface will have after a reboot.

        A catch-all pattern does not count, nor does a DHCP profile beside a static one.
        """
        own = [
            stanza
            for stanza in self.stanzas_for(interface)
            if stanza.at_boot and not self.is_shared(stanza)
        ]
        if self.renderer(interface.name) == "networkd":
            own = [stanza for stanza in own if not stanza.is_profile]
        own = [stanza for stanza in own if not stanza.automatic] or own
        static = {stanza.id for stanza in own if stanza.addresses}
        return Saved(tuple(stanza for stanza in own if not static or stanza.id in static))


Facts = dict[str, NodeFacts]
