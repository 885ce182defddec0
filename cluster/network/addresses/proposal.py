"""Chooses an address plan from the cluster's current addresses and its stored plan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import IPv4Interface, IPv4Network
from typing import Literal

from cluster.network.addresses import addressing, lan, routing, uplinks
from cluster.network.addresses.change import shortfalls, transit_shortfalls
from cluster.network.plan import JUMBO_MTU, Plan
from cluster.network.ports import interfaces_of
from cluster.network.wiring import Half, Wiring, nodes_of
from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Problems, Result, verdict_of
from cluster.text import listed

Source = Literal["automatic", "fresh", "adopt", "nvidia-ring", "edited"]


@dataclass(frozen=True)
class NetworkState:
    """The cluster's cables, its nodes' facts and its stored plan."""

    wiring: Wiring
    facts: Facts
    numbers: Mapping[str, int]
    stored: Plan | None = None

    @cached_property
    def used_ranges(self) -> list[addressing.UsedRange]:
        return uplinks.used_ranges(self.wiring, self.facts, self.stored)

    @cached_property
    def interfaces(self) -> dict[Half, Interface]:
        present = interfaces_of(*self.facts.values())
        return {half: present[half] for half in self.wiring.halves if half in present}

    @cached_property
    def _uplinks(self) -> set[Half]:
        names = {name: uplinks.protected(node, self.facts) for name, node in self.facts.items()}
        return {
            half
            for half, interface in self.interfaces.items()
            if interface.name in names[half.node]
        }

    @cached_property
    def needs_tuning(self) -> bool:
        """Return whether the network has faults that only Patchbay's own files would fix."""
        free = (
            interface for half, interface in self.interfaces.items() if half not in self._uplinks
        )
        answering = lan.answering_ports(self.wiring, self.facts).items()
        fixable = any(
            set(ports) & set(lan.ports_to_restrict(self.facts[name])) for name, ports in answering
        )
        return fixable or any(
            interface.leases or lan.automatic_addresses(interface) for interface in free
        )

    @cached_property
    def current(self) -> Plan:
        """Return the addresses that the interfaces hold now, as a plan.

        A lease counts only on an uplink: its address belongs to the DHCP server.
        """
        options = {
            half: interface.routable if half in self._uplinks else interface.fixed
            for half, interface in self.interfaces.items()
        }
        held = {half: addresses[0] for half, addresses in options.items() if addresses}
        mtu = max((interface.mtu for interface in self.interfaces.values()), default=JUMBO_MTU)
        return Plan(held, mtu, "adopted")

    @cached_property
    def faults_of_current(self) -> list[Result]:
        """Return the faults of the current addresses. With a `fail`, they cannot be kept."""
        faults = addressing.faults_of(self.current, self.wiring, self.used_ranges)
        fix = "Use the automatic plan."
        for half, address in self.current.addresses.items():
            node = self.facts[half.node]
            for text in shortfalls(node, self.interfaces[half], address, self.current.mtu):
                summary = f"On {half.node}, {text}."
                faults.append(Result("plan.adopt", "fail", (half.node,), summary, fix))
        return faults

    @property
    def pinned(self) -> dict[Half, IPv4Interface]:
        """Return the addresses that must stay, because their interfaces are uplinks."""
        return {
            half: address
            for half, address in self.current.addresses.items()
            if half in self._uplinks
        }

    def allocate(
        self,
        keep: addressing.Addresses,
        mtu: int,
        within: IPv4Network | None = None,
        quorum: int = 2,
    ) -> Plan:
        """Return a plan that keeps what it can of `keep`.

        An uplink decides the MTU too, since both ends of a link need the same.
        """
        mtu = next((self.interfaces[half].mtu for half in self.pinned), mtu)
        addresses = addressing.allocate(
            self.wiring, self.used_ranges, self.numbers, keep, self.pinned, within, quorum
        )
        return Plan(addresses, mtu)


def choose(
    network: NetworkState,
    source: Source,
    edited: Plan | None,
    current_works: bool,
    within: str = "",
) -> tuple[Plan, list[Result]]:
    """Return the plan and its warnings. `current_works` if the current addresses carry pings."""
    if within.strip():
        plan = _within(network, source, addressing.read_range(within))
    elif source == "adopt":
        plan = _keep_current(network, current_works)
    elif source == "nvidia-ring":
        plan = addressing.nvidia_ring(network.wiring)
    elif source == "edited":
        if edited is None:
            raise Problem(
                "plan.valid", "No addresses were given.", "Give a plan, or use the automatic one."
            )
        plan = replace(edited, origin="edited")
    elif source == "fresh":
        plan = network.allocate({}, JUMBO_MTU)
    else:
        plan = _automatic(network, current_works)
    faults = addressing.faults_of(plan, network.wiring, network.used_ranges)
    _refuse(faults)
    if plan.origin == "adopted":
        return plan, faults
    plan = routing.routed(plan, network.wiring)
    fixed = [
        half for half in network.pinned if transit_shortfalls(network.facts[half.node], plan, half)
    ]
    if fixed:
        summary = (
            "The plan has no routes to distant nodes,"
            f" since they would change a port that carries SSH or a default route: {listed(fixed)}."
        )
        fix = "Reach each node at its management address, and apply again."
        faults.append(Result("plan.routes", "warn", nodes_of(fixed), summary, fix))
        plan = replace(plan, routes=())
    return plan, faults


def _within(network: NetworkState, source: Source, within: IPv4Network) -> Plan:
    if source not in ("automatic", "fresh"):
        summary = "A range goes with an automatic or a fresh plan only."
        raise Problem("plan.range", summary, "Leave one of the two out.")
    stored = network.stored if source == "automatic" else None
    keep = {
        half: address
        for half, address in (stored.addresses if stored else {}).items()
        if address.network.subnet_of(within)
    }
    return network.allocate(keep, stored.mtu if stored else JUMBO_MTU, within, quorum=1)


def _refuse(faults: list[Result]) -> None:
    failures = [fault for fault in faults if fault.status == "fail"]
    if failures:
        raise Problems(failures)


def _keep_current(network: NetworkState, current_works: bool) -> Plan:
    _refuse(network.faults_of_current)
    if not current_works:
        summary = "The current addresses do not answer on every link."
        raise Problem("plan.adopt", summary, "Validate to see why.")
    return network.current


def _automatic(network: NetworkState, current_works: bool) -> Plan:
    """Return the stored plan or the current addresses if they work, or else change the fewest.

    A plan of origin `adopted` never changes a node. So if the network needs more than it has, the
    addresses stay and the origin becomes `automatic`.
    """
    stored, current = network.stored, network.current
    take_over = routing.needs_routes(network.wiring) or network.needs_tuning
    if not stored:
        if current_works and not network.faults_of_current:
            return replace(current, origin="automatic") if take_over else current
        return network.allocate(current.addresses, JUMBO_MTU)
    if verdict_of(addressing.faults_of(stored, network.wiring, network.used_ranges)) != "fail":
        if take_over and stored.origin == "adopted":
            return replace(stored, origin="automatic")
        return stored
    known = network.allocate(current.addresses | stored.addresses, stored.mtu).addresses
    # An address of the stored plan may stay even where its neighbour has gone. Others may not.
    agreed = dict(current.addresses.items() & known.items())
    return network.allocate(agreed | stored.addresses, stored.mtu, quorum=1)
