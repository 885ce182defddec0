"""What is wrong on a switch, each fault with the edits that mend it. Checks and changes both come from here."""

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
from cluster.network.wiring import End, Socket
from cluster.results import Result, Status
from cluster.text import listed

REPAIR = "switch"
FORCED: Values = {"auto-negotiation": "false", "speed": crs812.SPEED}
JUMBO: Values = {"l2mtu": str(crs812.L2MTU), "mtu": str(crs812.MTU)}
PRICED_OUT: Values = dict.fromkeys(("path-cost", "internal-path-cost"), str(crs812.LAST_RESORT))
FORCE = f"set auto-negotiation=no speed={crs812.SPEED}"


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
        ends = tuple(place.key for place in self.at if isinstance(place, End))
        repair = REPAIR if self.edits else ""
        subject = f"{self.switch}/{self.part}".rstrip("/")
        return Result(
            check,
            self.status,
            tuple(nodes),
            self.summary,
            self.fix,
            "",
            ends,
            repair,
            subject=subject,
        )


def _set(facts: SwitchFacts, ports: list[Port], values: Values) -> list[Edit]:
    return [
        edit
        for port in ports
        for edit in ensure(facts, ETHERNET, {"default-name": port.name}, values)
    ]


def _force(facts: SwitchFacts, ports: list[Port]) -> list[Edit]:
    """A breakout's second leg has no lanes while the first claims all eight."""
    firsts = [
        facts.ports.get(f"{crs812.cage_of(port.name)}-1")
        for port in ports
        if crs812.leg_of(port.name) == 2
    ]
    greedy = [port for port in firsts if port and not port.linked and port not in ports]
    return _set(facts, greedy, FORCED) + _set(facts, ports, FORCED | {"disabled": "false"})


def dark_ports(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        dark = [
            p
            for p in survey.fabric_ports(facts)
            if facts.is_dark(p) and not survey.is_trunk(facts, p)
        ]
        if survey.unlinked and (ports := [port for port in dark if _force(facts, [port])]):
            off = any(is_on(port.ethernet.get("disabled")) for port in ports)
            cause = "disabled, or not" if off else "not"
            summary = (
                f"On {facts.name}, a cable gives no link in {survey.named(facts, ports)}:"
                f" {cause} forced to 200G."
            )
            fix = f"On each of those ports, {FORCE}{' disabled=no' if off else ''}."
            yield Fault(facts.name, list(survey.unlinked), summary, fix, _force(facts, ports))


def dark_trunks(survey: Survey) -> Iterator[Fault]:
    for trunk in survey.switching.links:
        ends = [
            (survey.switches[at.switch], port)
            for at in trunk
            if (port := survey.port(at)) and not port.linked
        ]
        unforced = [(facts, port) for facts, port in ends if _force(facts, [port])]
        for facts, port in unforced:
            summary = f"The link from {trunk} is down: {facts.name} does not force its end to 200G."
            fix = f"On {facts.name}'s {port.label}, {FORCE}."
            yield Fault(
                facts.name,
                survey.affected(facts, [port]),
                summary,
                fix,
                _force(facts, [port]),
                part=port.name,
            )
        for facts, port in ends[: not unforced]:
            fix = (
                "Reseat or replace that cable,"
                " and see that the other switch is on and forces 200G too."
            )
            yield Fault(
                facts.name,
                survey.affected(facts, [port]),
                f"The link from {trunk} is down.",
                fix,
                part=port.name,
            )


def slow_ports(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        slow = [
            port
            for port in survey.fabric_ports(facts)
            if port.linked and 0 < port.gbps < crs812.GBPS
        ]
        if slow:
            rates = listed(sorted({f"{port.gbps:g}G" for port in slow}))
            summary = (
                f"On {facts.name},"
                f" the link in {survey.named(facts, slow)} runs at {rates} instead of 200G."
            )
            edits = _force(facts, slow)
            fix = (
                f"There, {FORCE}."
                if edits
                else "It is forced to 200G already: reseat or replace the cable."
            )
            yield Fault(facts.name, survey.affected(facts, slow), summary, fix, edits)


def weak_fec(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        at_speed = (
            port for port in survey.fabric_ports(facts) if port.linked and port.gbps == crs812.GBPS
        )
        weak = [port for port in at_speed if port.fec not in ("", crs812.FEC)]
        if weak:
            modes = listed(sorted({port.fec for port in weak}))
            summary = (
                f"On {facts.name},"
                f" error correction (FEC) is {modes} in {survey.named(facts, weak)}."
                f" 200G needs the Reed-Solomon kind, which the switch calls {crs812.FEC}."
            )
            edits = _set(facts, weak, {"fec-mode": crs812.FEC})
            fix = f"There, set fec-mode={crs812.FEC}." if edits else "Set the far end's FEC to RS."
            yield Fault(facts.name, survey.affected(facts, weak), summary, fix, edits, "warn")


def small_frames(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        small = [port for port in survey.fabric_ports(facts) if 0 < port.l2mtu < survey.mtu]
        if small:
            sizes = listed(sorted({port.l2mtu for port in small}))
            summary = (
                f"{facts.name} drops jumbo frames: the largest frame that it lets through (l2mtu)"
                f" is {sizes} on {survey.named(facts, small)}."
            )
            fix = (
                f"There, set l2mtu={crs812.L2MTU} mtu={crs812.MTU}."
                " The links drop for a few seconds."
            )
            yield Fault(
                facts.name, survey.affected(facts, small), summary, fix, _set(facts, small, JUMBO)
            )


def unbridged(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        ports = [port for port in survey.fabric_ports(facts) if not port.bridge]
        if ports:
            summary = (
                f"{facts.name} forwards nothing for {survey.named(facts, ports)}:"
                " no bridge holds them."
            )
            yield _rebridged(survey, facts, ports, summary)


def not_offloaded(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        ports, main = (
            [port for port in survey.fabric_ports(facts) if port.bridge],
            facts.main_bridge,
        )
        opening = f"{facts.name} forwards in its CPU for"
        apart = vlans.in_second_bridge(survey, facts)
        if apart:
            second = listed(sorted({f"“{port.bridge}”" for port in apart}))
            summary = (
                f"{opening} {survey.named(facts, apart)}:"
                f" {second} is a second bridge, beside “{main}”."
            )
            yield _rebridged(survey, facts, apart, summary)._replace(part="bridge")
        inside = [port for port in ports if port.bridge == main]
        off = [port for port in inside if port.member.get("hw") == "false"]
        if off:
            edits = [
                edit
                for port in off
                for edit in ensure(facts, MEMBERS, {"interface": port.label}, {"hw": "true"})
            ]
            summary = f"{opening} {survey.named(facts, off)}: forwarding by the chip (hw) is off."
            yield Fault(
                facts.name, survey.affected(facts, off), summary, "Set hw=yes on them.", edits
            )
        elif lost := [
            port for port in inside if port.linked and port.member.get("hw-offload") == "false"
        ]:
            fix = (
                f"Turn off what the chip cannot do in “{main}”, such as a horizon,"
                " until its ports show the H flag."
            )
            summary = (
                f"{opening} {survey.named(facts, lost)},"
                " although forwarding by the chip (hw) is on."
            )
            yield Fault(facts.name, survey.affected(facts, lost), summary, fix)


def left_on_the_lan(survey: Survey) -> Iterator[Fault]:
    vlan = vlans.fabric_vlan(survey)
    for facts in survey.read:
        if vlan and (ports := vlans.outside(survey, facts)):
            summary = (
                f"On {facts.name}, the VLAN of the 200G network lacks {survey.named(facts, ports)}."
            )
            yield _rebridged(survey, facts, ports, summary)


def _rebridged(survey: Survey, facts: SwitchFacts, ports: list[Port], summary: str) -> Fault:
    """Moves the ports into the main bridge. A fabric that was apart from the LAN stays apart."""
    main = facts.main_bridge or "bridge"
    vlan = vlans.fabric_vlan(survey)
    if vlan:
        fix = (
            f"Put them in “{main}” with hw=yes, in a VLAN of their own ({vlan}),"
            " which keeps them off the LAN."
        )
        obstacle = vlans.obstacle(survey)
        if obstacle:
            return Fault(
                facts.name,
                survey.affected(facts, ports),
                summary,
                f"{fix} Do it by hand: {obstacle}.",
            )
        return Fault(
            facts.name,
            survey.affected(facts, ports),
            summary,
            fix,
            vlans.joining(survey, facts, ports, vlan),
        )
    edits = ensure(facts, BRIDGES, {"name": main}, {"disabled": "false"})
    for port in ports:
        values: Values = {"bridge": main, "hw": "true", "disabled": "false"}
        edits += ensure(facts, MEMBERS, {"interface": port.label}, values)
    return Fault(
        facts.name,
        survey.affected(facts, ports),
        summary,
        f"Put them in “{main}” with hw=yes.",
        edits,
    )


def _ways_out(survey: Survey, facts: SwitchFacts) -> list[Port]:
    """The live ports of its main bridge that are no part of the fabric."""
    fabric = survey.fabric_ports(facts)
    return [
        p
        for p in facts.ports.values()
        if p.linked and p.bridge == facts.main_bridge != "" and p not in fabric
    ]


def _uplinks(survey: Survey, facts: SwitchFacts) -> list[Port]:
    return [port for port in _ways_out(survey, facts) if port.role in ("root", "alternate")]


def _in_service(survey: Survey, socket: Socket) -> bool:
    port = survey.port(socket)
    return not port or (port.linked and port.bridge == survey.switches[socket.switch].main_bridge)


def blocked_trunks(survey: Survey) -> Iterator[Fault]:
    """Also foresees it for a link that is still down, so that one change mends both."""
    for trunk in survey.switching.links:
        ends = [(survey.switches[at.switch], port) for at in trunk if (port := survey.port(at))]
        twins = [
            other
            for other in survey.switching.links
            if {at.switch for at in other} == {at.switch for at in trunk}
        ]
        if all(_in_service(survey, at) for at in trunk):
            if not any(
                all((p := survey.port(at)) and p.linked and not p.is_blocked for at in one)
                for one in twins
            ):
                for facts, port in (end for end in ends if end[1].is_blocked):
                    summary = (
                        f"Loop protection (RSTP) blocks the link from {trunk} (role"
                        f" {port.role} on {facts.name})"
                    )
                    yield _priced_out(
                        survey, facts, port, f"{summary}, so traffic detours over the LAN.", "fail"
                    )
        elif len(ends) == 2 and all(_ways_out(survey, facts) for facts, _ in ends):
            yield from _loops(survey, ends)
            if all(
                any(port.role == "root" for port in _uplinks(survey, facts)) for facts, _ in ends
            ):
                summary = (
                    "Both switches have a LAN uplink, so loop protection (RSTP) will block the"
                    f" link from {trunk} once it is in use."
                )
                foreseen = [
                    _priced_out(survey, facts, port, summary, "warn") for facts, port in ends
                ]
                yield from foreseen[1:] if all(fault.edits for fault in foreseen) else ()


def _loops(survey: Survey, ends: list[tuple[SwitchFacts, Port]]) -> Iterator[Fault]:
    for facts, port in ends:
        bridge = {"name": facts.main_bridge}
        if facts.row(BRIDGES, bridge).get("protocol-mode") == "none":
            summary = (
                f"{facts.name} runs no spanning tree,"
                " so the link between the switches may loop through the LAN."
            )
            edits = ensure(facts, BRIDGES, bridge, {"protocol-mode": "rstp"})
            fix = (
                f"Set protocol-mode=rstp on “{facts.main_bridge}” before that link comes into use."
            )
            yield Fault(
                facts.name,
                survey.affected(facts, [port]),
                summary,
                fix,
                edits,
                "warn",
                f"{port.name}/loop",
            )


def _priced_out(
    survey: Survey, facts: SwitchFacts, port: Port, summary: str, status: Status
) -> Fault:
    """The end that blocks has the worse way to the root, so it can always reach the root through the other switch."""
    uplinks = _uplinks(survey, facts)
    edits = [
        edit
        for one in uplinks
        for edit in ensure(facts, MEMBERS, {"interface": one.label}, PRICED_OUT)
    ]
    fix = f"Unplug {facts.name}'s LAN uplink, or lower the path cost of {port.label}."
    if edits:
        where = f"{facts.name}'s {listed(one.label for one in uplinks)}"
        fix = (
            f"On {where}, set path-cost and internal-path-cost to {crs812.LAST_RESORT}."
            " A VLAN does not help."
        )
    return Fault(facts.name, survey.affected(facts, [port]), summary, fix, edits, status, port.name)


def shapers(survey: Survey) -> Iterator[Fault]:
    for facts in survey.read:
        for queue in (DEFAULT_CLASS, ROCE_CLASS):
            capped = [
                port for port in survey.fabric_ports(facts) if 0 < port.shaper(queue) < crs812.GBPS
            ]
            if capped:
                setting, lowest = (
                    f"egress-rate-queue{queue}",
                    min(port.shaper(queue) for port in capped),
                )
                # Unmarked RoCE takes the default queue, unless the switch is told to treat it as
                # lossless.
                taken = {
                    ROCE_CLASS if _takes_unmarked(facts, port) else DEFAULT_CLASS for port in capped
                }
                traffic = "RoCE" if queue in taken else "RoCE that is marked for it"
                summary = (
                    f"On {facts.name}, a speed limit ({setting}) caps {traffic} at {lowest:g}G on"
                    f" {survey.named(facts, capped)}."
                )
                edits = [
                    e
                    for port in capped
                    for e in ensure(facts, QOS_PORTS, {"name": port.label}, {setting: "0"})
                ]
                status: Status = "fail" if queue in taken else "warn"
                at = survey.affected(facts, capped)
                yield Fault(
                    facts.name, at, summary, f"Set {setting}=0.", edits, status, f"queue{queue}"
                )


def _takes_unmarked(facts: SwitchFacts, port: Port) -> bool:
    lossless = facts.lossless(port.name)
    return lossless.trusts_dscp and 0 in lossless.dscp


# In the order of mending: spanning tree is ready before a link comes up, and the last to bounce a
# link is its speed.
TRAPS: dict[str, Callable[[Survey], Iterator[Fault]]] = {
    "switch.rstp": blocked_trunks,
    "switch.bridge": unbridged,
    "switch.offload": not_offloaded,
    "switch.vlan": left_on_the_lan,
    "switch.shaper": shapers,
    "switch.l2mtu": small_frames,
    "switch.fec": weak_fec,
    "switch.speed": slow_ports,
    "switch.trunk": dark_trunks,
    "switch.link": dark_ports,
}


def results(survey: Survey) -> list[Result]:
    """From the wire upwards."""
    return [
        fault.result(check) for check, find in reversed(TRAPS.items()) for fault in find(survey)
    ]
