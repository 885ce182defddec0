"""All that is known of a cluster's switches at one moment, and which of their ports carry the fabric."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cluster.network.addresses.uplinks import protected_ends
from cluster.network.switches import crs812
from cluster.network.switches.facts import Port, SwitchFacts
from cluster.network.switches.switching import Switching
from cluster.network.wiring import PORTS, End, Socket, Wiring
from cluster.nodes.facts.node import Facts
from cluster.text import listed


@dataclass(frozen=True)
class Survey:
    switching: Switching
    switches: Mapping[str, SwitchFacts]
    unlinked: tuple[str, ...] = ()  # nodes that should have a link to a switch, and have none
    mtu: int = crs812.MTU
    uplinks: tuple[End, ...] = ()  # nodes' ports that carry their SSH or their way out

    @property
    def read(self) -> list[SwitchFacts]:
        return [facts for facts in self.switches.values() if not facts.trouble]

    def port(self, socket: Socket) -> Port | None:
        return (
            self.switches[socket.switch].ports.get(socket.port)
            if socket.switch in self.switches
            else None
        )

    def fabric_ports(self, facts: SwitchFacts) -> list[Port]:
        """A cable with no link counts while a node lacks one. A port that links to a stranger is never touched."""
        known = self.switching.ports_of(facts.name)
        fast = [port for port in facts.ports.values() if port.is_fast]
        lit = {
            crs812.cage_of(port.name)
            for port in fast
            if port.gbps > crs812.GBPS and not facts.is_dark(port)
        }

        def is_awaited(port: Port) -> bool:
            return facts.is_dark(port) and crs812.cage_of(port.name) not in lit

        return [port for port in fast if port.name in known or (self.unlinked and is_awaited(port))]

    def far_end(self, facts: SwitchFacts, port: Port) -> End | Socket | None:
        return self.switching.ports_of(facts.name).get(port.name)

    def is_trunk(self, facts: SwitchFacts, port: Port) -> bool:
        return isinstance(self.far_end(facts, port), Socket)

    def affected(self, facts: SwitchFacts, ports: Iterable[Port]) -> list[End | str]:
        """Whose traffic those ports carry: ports where these are known, else whole nodes."""
        fars = [self.far_end(facts, port) for port in ports]
        ends = [far for far in fars if isinstance(far, End)]
        if any(isinstance(far, Socket) for far in fars):
            ends = list(self.switching.seats)
        if None in fars or not ends:
            return sorted({*(end.node for end in ends), *self.unlinked})
        return list(ends)

    def named(self, facts: SwitchFacts, ports: Iterable[Port]) -> str:
        """`qsfp56-dd-1-1 (spark1) and qsfp56-2-1 (to switch2)`."""

        def one(port: Port) -> str:
            far = self.far_end(facts, port)
            note = "" if far is None else far.node if isinstance(far, End) else f"to {far.switch}"
            return f"{port.label} ({note})" if note and note != port.label else port.label

        return listed(map(one, ports))


def survey_of(
    switching: Switching,
    switches: Mapping[str, SwitchFacts],
    wiring: Wiring,
    facts: Facts,
    mtu: int,
) -> Survey:
    uplinks = (
        tuple(end for node in facts.values() for end in protected_ends(node, facts))
        if switches
        else ()
    )
    return Survey(switching, switches, unlinked_nodes(wiring, switching, facts), mtu, uplinks)


def unlinked_nodes(wiring: Wiring, switching: Switching, facts: Facts) -> tuple[str, ...]:
    """Those with no link at all, or none in a port that is recorded as leading to a switch.

    A port that is known to be empty waits for a cable, and not for the switch.
    """
    wanted = [cable.a for cable in wiring.cables if cable.switch] or list(switching.seats)
    lit = {
        End(name, f.port)
        for name, node in facts.items()
        for f in node.functions.values()
        if f.interface.carrier
    }
    wanted += [
        End(name, port) for name in facts.keys() - {end.node for end in lit} for port in PORTS
    ]
    dark = {
        end.node
        for end in wanted
        if end.node in facts and end not in lit and not facts[end.node].is_empty(end.port)
    }
    return tuple(name for name in facts if name in dark)
