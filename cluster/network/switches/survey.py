"""`Survey`: one reading of a cluster's switches, and which of their ports the cluster uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from cluster.network.addresses.uplinks import protected_ends
from cluster.network.cabling.discovery import linked_ends
from cluster.network.switches import crs812
from cluster.network.switches.facts import Port, SwitchFacts
from cluster.network.switches.switching import Switching
from cluster.network.wiring import End, Socket, Wiring, all_ports, nodes_of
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
        facts = self.switches.get(socket.switch)
        return facts.ports.get(socket.port) if facts else None

    def fabric_ports(self, facts: SwitchFacts) -> list[Port]:
        """Return the switch's ports that belong to the 200G network.

        A cable with no link counts while some node lacks one. A port that links to anything else is
        never touched.
        """
        known = self.switching.ports_of(facts.name)
        fast = facts.fast_ports
        wide_links = {
            crs812.qsfp_port_of(port.name)
            for port in fast
            if port.gbps > crs812.GBPS and not facts.lacks_link(port)
        }

        def is_awaited(port: Port) -> bool:
            return facts.lacks_link(port) and crs812.qsfp_port_of(port.name) not in wide_links

        return [port for port in fast if port.name in known or (self.unlinked and is_awaited(port))]

    def other_bridged_ports(self, facts: SwitchFacts) -> list[Port]:
        """Return the main bridge's ports that are not part of the 200G network."""
        fabric = self.fabric_ports(facts)
        bridged = (port for port in facts.ports.values() if port.bridge == facts.main_bridge != "")
        return [port for port in bridged if port not in fabric]

    def far_end(self, facts: SwitchFacts, port: Port) -> End | Socket | None:
        return self.switching.ports_of(facts.name).get(port.name)

    def affected(self, facts: SwitchFacts, ports: Iterable[Port]) -> list[End | str]:
        """Return whose traffic those ports carry: nodes' ports if known, or else whole nodes."""
        far_ends = [self.far_end(facts, port) for port in ports]
        ends = [far for far in far_ends if isinstance(far, End)]
        if any(isinstance(far, Socket) for far in far_ends):
            ends = list(self.switching.seats)
        if None in far_ends or not ends:
            return sorted({*(end.node for end in ends), *self.unlinked})
        return list(ends)

    def named(self, facts: SwitchFacts, ports: Iterable[Port]) -> str:
        """List the ports as in `qsfp56-dd-1-1 (spark1) and qsfp56-2-1 (to switch2)`."""

        def describe(port: Port) -> str:
            far = self.far_end(facts, port)
            note = f"to {far.switch}" if isinstance(far, Socket) else far and far.node
            return f"{port.label} ({note})" if note and note != port.label else port.label

        return listed(map(describe, ports))


def survey_of(
    switching: Switching,
    switches: Mapping[str, SwitchFacts],
    wiring: Wiring,
    facts: Facts,
    mtu: int,
) -> Survey:
    nodes = facts.values() if switches else ()
    uplinks = tuple(end for node in nodes for end in protected_ends(node, facts))
    return Survey(switching, switches, unlinked_nodes(wiring, switching, facts), mtu, uplinks)


def unlinked_nodes(wiring: Wiring, switching: Switching, facts: Facts) -> tuple[str, ...]:
    """Return the nodes with no link at all, or none in a port that should lead to a switch.

    A port that is known to be empty needs a cable, not a change to the switch.
    """
    wanted = [cable.a for cable in wiring.switch_cables] or list(switching.seats)
    wanted += all_ports(name for name, node in facts.items() if not node.linked_names)
    down = set(wanted).difference(linked_ends(facts))
    unlinked = (end for end in all_ports(facts) if end in down)
    return nodes_of(end for end in unlinked if not facts[end.node].is_empty(end.port))
