"""Finds wrong settings on switches, each with the edits that fix it.

Both the checks and the changes to a switch come from here.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cluster.network.switches import crs812, vlans
from cluster.network.switches.edits import Edit, Values, ensure
from cluster.network.switches.facts import (
    BRIDGES,
    DEFAULT_CLASS,
    ETHERNET,
    MEMBERS,
    QOS_PORTS,
    ROCE_CLASS,
    Port,
    SwitchFacts,
    is_on,
)
from cluster.network.switches.survey import Survey
from cluster.network.wiring import End, Socket, Trunk
from cluster.results import Result, Status
from cluster.text import listed

REPAIR = "switch"
FORCED: Values = {"auto-negotiation": "false", "speed": crs812.SPEED}
JUMBO: Values = {"l2mtu": str(crs812.L2MTU), "mtu": str(crs812.MTU)}
HIGHEST_COST: Values = dict.fromkeys(("path-cost", "internal-path-cost"), str(crs812.LAST_RESORT))
FORCE = f"turn auto-negotiation off and set the speed to 200G (speed={crs812.SPEED})"


class Fault(NamedTuple):
    switch: str
    at: list[End | str]
    summary: str
    fix: str
    edits: list[Edit] = []  # none if it needs a person
    status: Status = "fail"
    # Where one check can find several faults on a switch: which port, queue or setting.
    part: str = ""

    def result(self, check: str) -> Result:
        nodes = dict.fromkeys(place.node if isinstance(place, End) else place for place in self.at)
        return Result(
            check,
            self.status,
            tuple(nodes),
            self.summary,
            self.fix,
            ends=tuple(place.key for place in self.at if isinstance(place, End)),
            repair=REPAIR if self.edits else "",
            subject=f"{self.switch}/{self.part}".rstrip("/"),
        )


def _set(facts: SwitchFacts, ports: list[Port], values: Values, menu: str = ETHERNET) -> list[Edit]:
    """Return the edits that give these ports the values, in one menu."""
    edits = []
    for port in ports:
        rows = {
            ETHERNET: {"default-name": port.name},
            MEMBERS: {"interface": port.label},
            QOS_PORTS: {"name": port.label},
        }
        edits += ensure(facts, menu, rows[menu], values)
    return edits


def _force(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    """Return the edits that force these ports to 200G.

    A second breakout port has no lanes while the first holds all eight, so that is forced too.
    """
    firsts = [
        facts.ports.get(f"{crs812.qsfp_port_of(port.name)}-1")
        for port in ports
        if crs812.breakout_number(port.name) == 2
    ]
    holding_lanes = [port for port in firsts if port and not port.linked and port not in ports]
    return _set(facts, holding_lanes, FORCED) + _set(facts, ports, FORCED | {"disabled": "false"})


def ports_without_link(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    ports = [
        port
        for port in filter(facts.lacks_link, survey.fabric_ports(facts))
        if not isinstance(survey.far_end(facts, port), Socket) and _force(facts, [port])
    ]
    if survey.unlinked and ports:
        off = any(is_on(port.ethernet.get("disabled")) for port in ports)
        cause = "disabled, or not" if off else "not"
        summary = (
            f"On {facts.name}, a cable gives no link in {survey.named(facts, ports)}:"
            f" {cause} forced to 200G."
        )
        fix = f"On each of those ports, {FORCE}{', and enable it' if off else ''}."
        yield Fault(facts.name, list(survey.unlinked), summary, fix, _force(facts, ports))


def _trunk_ends(survey: Survey, trunk: Trunk) -> list[tuple[SwitchFacts, Port]]:
    """Return the ends of a link between switches, as far as they could be read."""
    ports = ((socket.switch, survey.port(socket)) for socket in trunk)
    return [(survey.switches[switch], port) for switch, port in ports if port]


def trunks_without_link(survey: Survey) -> Iterator[Fault]:
    for trunk in survey.switching.links:
        ends = [(facts, port) for facts, port in _trunk_ends(survey, trunk) if not port.linked]
        unforced = [(facts, port) for facts, port in ends if _force(facts, [port])]
        for facts, port in unforced or ends[:1]:
            if unforced:
                summary = (
                    f"The link from {trunk} is down: {facts.name} does not force its end to 200G."
                )
                fix = f"On {facts.name}'s {port.label}, {FORCE}."
            else:
                summary = f"The link from {trunk} is down."
                fix = (
                    "Reseat or replace that cable."
                    " Check that the other switch is on, and forces 200G too."
                )
            at = survey.affected(facts, [port])
            yield Fault(facts.name, at, summary, fix, _force(facts, [port]), part=port.name)


def slow_ports(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    linked = (port for port in survey.fabric_ports(facts) if port.linked)
    slow = [port for port in linked if 0 < port.gbps < crs812.GBPS]
    if slow:
        rates = listed(sorted({f"{port.gbps:g}G" for port in slow}))
        summary = (
            f"On {facts.name},"
            f" the link in {survey.named(facts, slow)} runs at {rates} instead of 200G."
        )
        edits = _force(facts, slow)
        fix = "It is forced to 200G already: reseat or replace the cable."
        if edits:
            fix = f"There, {FORCE}."
        yield Fault(facts.name, survey.affected(facts, slow), summary, fix, edits)


def weak_fec(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    linked = (port for port in survey.fabric_ports(facts) if port.linked)
    weak = [
        port for port in linked if port.gbps == crs812.GBPS and port.fec not in ("", crs812.FEC)
    ]
    if weak:
        modes = listed(sorted({port.fec for port in weak}))
        summary = (
            f"On {facts.name}, error correction (FEC) is {modes} in {survey.named(facts, weak)}."
            f" 200G needs the Reed-Solomon kind, which the switch calls {crs812.FEC}."
        )
        edits = _set(facts, weak, {"fec-mode": crs812.FEC})
        fix = "Set the error correction at the cable's other end to Reed-Solomon (RS)."
        if edits:
            fix = f"There, set error correction to Reed-Solomon (fec-mode={crs812.FEC})."
        yield Fault(facts.name, survey.affected(facts, weak), summary, fix, edits, "warn")


def small_frames(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    small = [port for port in survey.fabric_ports(facts) if 0 < port.l2mtu < survey.mtu]
    if small:
        sizes = listed(sorted({port.l2mtu for port in small}))
        summary = (
            f"{facts.name} drops jumbo frames: the largest frame"
            f" that it lets through (l2mtu) is {sizes} on {survey.named(facts, small)}."
        )
        fix = (
            f"There, allow jumbo frames (l2mtu={crs812.L2MTU} mtu={crs812.MTU})."
            " The links drop for a few seconds."
        )
        edits = _set(facts, small, JUMBO)
        yield Fault(facts.name, survey.affected(facts, small), summary, fix, edits)


def unbridged(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    ports = [port for port in survey.fabric_ports(facts) if not port.bridge]
    if ports:
        summary = (
            f"{facts.name} forwards nothing for {survey.named(facts, ports)}: no bridge holds them."
        )
        yield _move_to_main_bridge(survey, facts, ports, summary)


def not_offloaded(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    main = facts.main_bridge
    opening = f"{facts.name} forwards in its CPU for"
    apart = vlans.in_second_bridge(survey, facts)
    if apart:
        second = listed(sorted({f"“{port.bridge}”" for port in apart}))
        summary = (
            f"{opening} {survey.named(facts, apart)}: {second} is a second bridge, beside “{main}”."
        )
        yield _move_to_main_bridge(survey, facts, apart, summary)._replace(part="bridge")
    inside = [port for port in survey.fabric_ports(facts) if main and port.bridge == main]
    off = [port for port in inside if port.member.get("hw") == "false"]
    lost = [port for port in inside if port.linked and port.member.get("hw-offload") == "false"]
    if off:
        summary = f"{opening} {survey.named(facts, off)}: forwarding by the chip (hw) is off."
        fix = "On those ports, turn on forwarding by the chip (hw=yes)."
        edits = _set(facts, off, {"hw": "true"}, MEMBERS)
        yield Fault(facts.name, survey.affected(facts, off), summary, fix, edits)
    elif lost:
        summary = (
            f"{opening} {survey.named(facts, lost)}, although forwarding by the chip (hw) is on."
        )
        fix = (
            f"In the bridge “{main}”, turn off features that the chip lacks, such as a horizon,"
            " until the switch marks these ports H (hardware offload)."
        )
        yield Fault(facts.name, survey.affected(facts, lost), summary, fix)


def left_on_the_lan(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    ports = vlans.outside(survey, facts)
    if ports and vlans.fabric_vlan(survey):
        summary = (
            f"On {facts.name}, the VLAN of the 200G network lacks {survey.named(facts, ports)}."
        )
        yield _move_to_main_bridge(survey, facts, ports, summary)


def _move_to_main_bridge(
    survey: Survey, facts: SwitchFacts, ports: list[Port], summary: str
) -> Fault:
    """Return a fault whose fix moves the ports there. A network apart from the LAN stays apart."""
    main = facts.main_bridge or "bridge"
    at = survey.affected(facts, ports)
    fix = f"Put them in the bridge “{main}”, with forwarding by the chip (hw=yes)."
    vlan = vlans.fabric_vlan(survey)
    if not vlan:
        edits = ensure(facts, BRIDGES, {"name": main}, {"disabled": "false"})
        edits += _set(facts, ports, {"bridge": main, "hw": "true", "disabled": "false"}, MEMBERS)
        return Fault(facts.name, at, summary, fix, edits)
    fix += f" Give them a VLAN of their own ({vlan}), which keeps them off the LAN."
    obstacle = vlans.obstacle(survey)
    if obstacle:
        return Fault(facts.name, at, summary, f"{fix} Do it by hand: {obstacle}.")
    return Fault(facts.name, at, summary, fix, vlans.joining(survey, facts, ports, vlan))


def _lan_ports(survey: Survey, facts: SwitchFacts) -> list[Port]:
    """Return the main bridge's linked ports that are not part of the 200G network."""
    return [port for port in survey.other_bridged_ports(facts) if port.linked]


def _uplinks(survey: Survey, facts: SwitchFacts) -> list[Port]:
    return [port for port in _lan_ports(survey, facts) if port.role in ("root", "alternate")]


def _in_service(survey: Survey, socket: Socket) -> bool:
    port = survey.port(socket)
    return not port or (port.linked and port.bridge == survey.switches[socket.switch].main_bridge)


def _forwards(survey: Survey, trunk: Trunk) -> bool:
    return all(port and port.linked and not port.is_blocked for port in map(survey.port, trunk))


def blocked_trunks(survey: Survey) -> Iterator[Fault]:
    """Yield the links between switches that RSTP blocks.

    It also foresees that for a link that is still down, so that one change fixes both.
    """
    links = survey.switching.links
    for trunk in links:
        ends = _trunk_ends(survey, trunk)
        if all(_in_service(survey, socket) for socket in trunk):
            if any(_forwards(survey, link) for link in links if link.switches == trunk.switches):
                continue
            for facts, port in ends:
                if port.is_blocked:
                    summary = (
                        f"Loop protection (RSTP) blocks the link from {trunk} (role {port.role}"
                        f" on {facts.name}), so traffic detours over the LAN."
                    )
                    yield _raise_uplink_cost(survey, facts, port, summary, "fail")
        elif len(ends) == 2 and all(_lan_ports(survey, facts) for facts, _ in ends):
            yield from _loops(survey, ends)
            roles = ([port.role for port in _uplinks(survey, facts)] for facts, _ in ends)
            if all("root" in own for own in roles):
                summary = (
                    "Both switches have a LAN uplink, so loop protection (RSTP) will block the"
                    f" link from {trunk} once it is in use."
                )
                first, second = (_raise_uplink_cost(survey, *end, summary, "warn") for end in ends)
                if first.edits and second.edits:
                    yield second


def _loops(survey: Survey, ends: list[tuple[SwitchFacts, Port]]) -> Iterator[Fault]:
    for facts, port in ends:
        bridge = {"name": facts.main_bridge}
        if facts.row(BRIDGES, bridge).get("protocol-mode") == "none":
            summary = (
                f"{facts.name} has no loop protection (spanning tree),"
                " so the link between the switches may loop through the LAN."
            )
            fix = (
                f"Turn on loop protection (protocol-mode=rstp) in “{facts.main_bridge}” before"
                " that link comes into use."
            )
            edits = ensure(facts, BRIDGES, bridge, {"protocol-mode": "rstp"})
            at = survey.affected(facts, [port])
            yield Fault(facts.name, at, summary, fix, edits, "warn", f"{port.name}/loop")


def _raise_uplink_cost(
    survey: Survey, facts: SwitchFacts, port: Port, summary: str, status: Status
) -> Fault:
    """Return a fault whose fix makes RSTP block the LAN uplink instead.

    The blocking end has the worse path to the root, so it can reach that through the other switch.
    """
    uplinks = _uplinks(survey, facts)
    edits = _set(facts, uplinks, HIGHEST_COST, MEMBERS)
    fix = f"Unplug {facts.name}'s LAN uplink, or lower the path cost of {port.label}."
    if edits:
        where = f"{facts.name}'s {listed(uplink.label for uplink in uplinks)}"
        fix = (
            f"Make the LAN uplink the last choice: on {where},"
            f" set path-cost and internal-path-cost to {crs812.LAST_RESORT}. A VLAN does not help."
        )
    return Fault(facts.name, survey.affected(facts, [port]), summary, fix, edits, status, port.name)


def shapers(survey: Survey, facts: SwitchFacts) -> Iterator[Fault]:
    for queue in (DEFAULT_CLASS, ROCE_CLASS):
        capped = [port for port in survey.fabric_ports(facts) if port.shaper(queue)]
        if not capped:
            continue
        setting = f"egress-rate-queue{queue}"
        lowest = min(port.shaper(queue) for port in capped)
        is_used = any(_unmarked_queue(facts, port) == queue for port in capped)
        traffic = "RoCE" if is_used else "RoCE that is marked for it"
        summary = (
            f"On {facts.name}, a speed limit ({setting}) caps {traffic} at {lowest:g}G"
            f" on {survey.named(facts, capped)}."
        )
        fix = f"Remove the speed limit ({setting}=0)."
        edits = _set(facts, capped, {setting: "0"}, QOS_PORTS)
        status: Status = "fail" if is_used else "warn"
        at = survey.affected(facts, capped)
        yield Fault(facts.name, at, summary, fix, edits, status, f"queue{queue}")


def _unmarked_queue(facts: SwitchFacts, port: Port) -> int:
    """Return the queue that unmarked RoCE takes: the default one, unless it is made lossless."""
    lossless = facts.lossless(port.name)
    return ROCE_CLASS if lossless.trusts_dscp and 0 in lossless.dscp else DEFAULT_CLASS


def _on_each(
    check: Callable[[Survey, SwitchFacts], Iterator[Fault]],
) -> Callable[[Survey], Iterator[Fault]]:
    """Turn a check of one switch into a check of all that were read."""
    return lambda survey: (fault for facts in survey.read for fault in check(survey, facts))


# In the order of fixing: spanning tree is ready before a link comes up, and speed is the last
# change that drops a link.
CHECKS: dict[str, Callable[[Survey], Iterator[Fault]]] = {
    "switch.rstp": blocked_trunks,
    "switch.bridge": _on_each(unbridged),
    "switch.offload": _on_each(not_offloaded),
    "switch.vlan": _on_each(left_on_the_lan),
    "switch.shaper": _on_each(shapers),
    "switch.l2mtu": _on_each(small_frames),
    "switch.fec": _on_each(weak_fec),
    "switch.speed": _on_each(slow_ports),
    "switch.trunk": trunks_without_link,
    "switch.link": _on_each(ports_without_link),
}


def results(survey: Survey) -> list[Result]:
    """Return every fault as a result, from the cable upwards."""
    return [
        fault.result(check) for check, find in reversed(CHECKS.items()) for fault in find(survey)
    ]
