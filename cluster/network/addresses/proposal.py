"""Chooses the address plan for a cluster as it is now."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import IPv4Interface, IPv4Network
from typing import Literal

from cluster.network.addresses import addressing, lan, routing, uplinks
from cluster.network.addresses.change import shortfalls, transit_shortfalls
from cluster.network.plan import JUMBO_MTU, Plan
from cluster.network.wiring import Half, Wiring
from cluster.nodes.facts.network.ip import Interface
from cluster.nodes.facts.node import Facts
from cluster.results import Problem, Problems, Result
from cluster.text import listed

Source = Literal["automatic", "fresh", "adopt", "nvidia-ring", "edited"]


@dataclass(frozen=True)
class Situation:
    wiring: Wiring
    facts: Facts
    numbers: Mapping[str, int]
    stored: Plan | None = None

    @cached_property
    def claims(self) -> list[addressing.Claim]:
        return uplinks.claims(self.wiring, self.facts, self.stored)

    @cached_property
    def interfaces(self) -> dict[Half, Interface]:
        halves = (half for end in self.wiring.ends for half in end.halves)
        functions = {
            half: self.facts[half.node].functions.get((half.port, half.side)) for half in halves
        }
        return {half: function.interface for half, function in functions.items() if function}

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
        """Whether the network works, but has faults that only Patchbay's own files would mend."""
        free = (
            interface for half, interface in self.interfaces.items() if half not in self._uplinks
        )
        answering = lan.answering_ports(self.wiring, self.facts).items()
        mendable = any(
            set(ports) & set(lan.ports_to_restrict(self.facts[name])) for name, ports in answering
        )
        return mendable or any(interface.leases or lan.strays(interface) for interface in free)

    @cached_property
    def found(self) -> Plan:
        """What the interfaces hold now. A lease counts only on an uplink: its address belongs to the DHCP server."""
        options = {
            half: one.routable if half in self._uplinks else one.fixed
            for half, one in self.interfaces.items()
        }
        held = {half: addresses[0] for half, addresses in options.items() if addresses}
        return Plan(
            held,
            max((interface.mtu for interface in self.interfaces.values()), default=JUMBO_MTU),
            "adopted",
        )

    @cached_property
    def flaws_of_found(self) -> list[Result]:
        """A `fail` among them stands against adopting it."""
        return addressing.faults_of(self.found, self.wiring, self.claims) + self._unsaved()

    def _unsaved(self) -> list[Result]:
        return [
            Result(
                "plan.adopt",
                "fail",
                (half.node,),
                f"On {half.node}, {text}.",
                "Use the automatic plan.",
            )
            for half, address in self.found.addresses.items()
            for text in shortfalls(
                self.facts[half.node], self.interfaces[half], address, self.found.mtu
            )
        ]

    @property
    def pinned(self) -> dict[Half, IPv4Interface]:
        return {
            half: address for half, address in self.found.addresses.items() if half in self._uplinks
        }

    def allocate(
        self,
        keep: addressing.Addresses,
        mtu: int,
        within: IPv4Network | None = None,
        quorum: int = 2,
    ) -> Plan:
        """An interface that must be left alone decides the MTU too, since both ends of a link need the same."""
        mtu = next((self.interfaces[half].mtu for half in self.pinned), mtu)
        return Plan(
            addressing.allocate(
                self.wiring, self.claims, self.numbers, keep, self.pinned, within, quorum
            ),
            mtu,
        )


def choose(
    situation: Situation, source: Source, edited: Plan | None, found_answers: bool, within: str = ""
) -> tuple[Plan, list[Result]]:
    """The plan and its warnings. `found_answers` says whether the present addresses carry pings."""
    if within.strip():
        plan = _within(situation, source, addressing.read_range(within))
    elif source == "adopt":
        plan = _adopt(situation, found_answers)
    elif source == "nvidia-ring":
        plan = addressing.nvidia_ring(situation.wiring)
    elif source == "edited":
        if edited is None:
            raise Problem(
                "plan.valid", "No addresses were given.", "Give a plan, or use the automatic one."
            )
        plan = replace(edited, origin="edited")
    elif source == "fresh":
        plan = situation.allocate({}, JUMBO_MTU)
    else:
        plan = _automatic(situation, found_answers)
    faults = addressing.faults_of(plan, situation.wiring, situation.claims)
    _refuse(faults)
    if plan.origin == "adopted":
        return plan, faults
    plan = routing.routed(plan, situation.wiring)
    fixed = [
        half
        for half in situation.pinned
        if transit_shortfalls(situation.facts[half.node], plan, half)
    ]
    if fixed:
        summary = (
            "The plan has no routes to distant nodes, since they would change an uplink:"
            f" {listed(fixed)}."
        )
        fix = "Reach each node at its management address, and apply again."
        nodes = tuple(dict.fromkeys(half.node for half in fixed))
        return replace(plan, routes=()), [
            *faults,
            Result("plan.routes", "warn", nodes, summary, fix),
        ]
    return plan, faults


def _within(situation: Situation, source: Source, within: IPv4Network) -> Plan:
    if source not in ("automatic", "fresh"):
        raise Problem(
            "plan.range",
            "A range goes with an automatic or a fresh plan only.",
            "Leave one of the two out.",
        )
    stored = situation.stored if source == "automatic" else None
    keep = {
        half: a
        for half, a in (stored.addresses if stored else {}).items()
        if a.network.subnet_of(within)
    }
    return situation.allocate(keep, stored.mtu if stored else JUMBO_MTU, within, quorum=1)


def _refuse(faults: list[Result]) -> None:
    failures = [fault for fault in faults if fault.status == "fail"]
    if failures:
        raise Problems(failures)


def _adopt(situation: Situation, answers: bool) -> Plan:
    _refuse(situation.flaws_of_found)
    if not answers:
        raise Problem(
            "plan.adopt",
            "The present addresses do not answer on every link.",
            "Validate to see why.",
        )
    return situation.found


def _automatic(situation: Situation, answers: bool) -> Plan:
    """An adopted network is never touched, so one that needs more keeps its addresses and becomes Patchbay's."""
    stored, take_over = (
        situation.stored,
        routing.needs_routes(situation.wiring) or situation.needs_tuning,
    )
    if stored and not any(
        f.status == "fail" for f in addressing.faults_of(stored, situation.wiring, situation.claims)
    ):
        return (
            replace(stored, origin="automatic")
            if take_over and stored.origin == "adopted"
            else stored
        )
    if stored:
        known = situation.allocate(
            situation.found.addresses | stored.addresses, stored.mtu
        ).addresses
        # An address of the stored plan may stay even where its neighbour has gone; a stray one may not.
        agreed = {
            half: address
            for half, address in situation.found.addresses.items()
            if known.get(half) == address
        }
        return situation.allocate(agreed | stored.addresses, stored.mtu, quorum=1)
    if answers and not situation.flaws_of_found:
        return replace(situation.found, origin="automatic") if take_over else situation.found
    return situation.allocate(situation.found.addresses, JUMBO_MTU)
