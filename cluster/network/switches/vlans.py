"""Builds the VLAN that keeps the 200G network apart from the LAN on a shared bridge.

It is needed when the ports must move into the LAN's bridge, the only one that the chip offloads.
"""

import re
from itertools import count

from cluster.network.switches.edits import Edit, Values, ensure
from cluster.network.switches.facts import BRIDGES, MEMBERS, VLANS, Port, SwitchFacts, is_on, number
from cluster.network.switches.survey import Survey
from cluster.network.wiring import Socket
from cluster.text import listed

OWN_ROW = {"comment": "patchbay-fabric"}
FIRST_ID = 100


def holds_the_lan(survey: Survey, facts: SwitchFacts) -> bool:
    """Return whether the main bridge has a slow port, or a link outside the 200G network."""
    return any(port.linked or not port.is_fast for port in survey.other_bridged_ports(facts))


def in_second_bridge(survey: Survey, facts: SwitchFacts) -> list[Port]:
    return [
        port for port in survey.fabric_ports(facts) if port.bridge not in ("", facts.main_bridge)
    ]


def fabric_vlan(survey: Survey) -> int | None:
    """Return the VLAN that Patchbay made or must make. None if the network was never apart."""
    for facts in survey.read:
        own = facts.row(VLANS, OWN_ROW)
        if own:
            return number(own.get("vlan-ids", "")) or None
    if not any(
        in_second_bridge(survey, facts) and holds_the_lan(survey, facts) for facts in survey.read
    ):
        return None
    texts = [row.get("vlan-ids", "") for facts in survey.read for row in facts.rows(VLANS)]
    texts += [
        row.get("pvid", "")
        for facts in survey.read
        for row in (*facts.rows(MEMBERS), *facts.rows(BRIDGES))
    ]
    spans = [
        (int(a), int(b or a))
        for a, b in re.findall(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", ",".join(texts))
    ]
    return next(
        vlan for vlan in count(FIRST_ID) if not any(first <= vlan <= last for first, last in spans)
    )


def obstacle(survey: Survey) -> str:
    """Return why Patchbay cannot safely make the VLAN. It is made on all switches or on none."""
    return next(filter(None, (_obstacle(survey, facts) for facts in survey.read)), "")


def _obstacle(survey: Survey, facts: SwitchFacts) -> str:
    fabric = survey.fabric_ports(facts)
    main = facts.main_bridge
    seconds = {port.bridge for port in in_second_bridge(survey, facts)}
    other_ports = [port for port in facts.ports.values() if port.linked and port not in fabric]
    if len(seconds) > 1 or any(_filters(facts, bridge) for bridge in seconds):
        return f"{facts.name} splits the 200G network into several networks"
    sharing = [port.label for port in other_ports if port.bridge in seconds]
    if sharing:
        return (
            f"{listed(sharing)} on {facts.name} is in the 200G network's bridge too,"
            " and would be cut off"
        )
    moving = (survey.far_end(facts, port) for port in fabric if not _is_member(facts, port))
    uplinks = [end for end in moving if end in survey.uplinks]
    if uplinks:
        return f"{listed(uplinks)} carries its node's SSH or default route, and would leave the LAN"
    if not fabric or _filters(facts, main):
        return ""
    members = [row for row in facts.rows(MEMBERS) if row.get("bridge") == main]
    rows = [
        row
        for row in facts.rows(VLANS)
        if row.get("bridge") == main and row != facts.row(VLANS, OWN_ROW)
    ]
    if rows or any(row.get("pvid", "1") != "1" for row in members if not facts.row(VLANS, OWN_ROW)):
        return f"VLAN filtering would activate the unused VLAN settings of {facts.name}"
    if len([port for port in other_ports if port.bridge == main]) > 1:
        return f"{facts.name} forwards LAN traffic, whose tagged frames VLAN filtering would drop"
    return ""


def _filters(facts: SwitchFacts, bridge: str) -> bool:
    return is_on(facts.row(BRIDGES, {"name": bridge}).get("vlan-filtering"))


def _is_tagged(survey: Survey, facts: SwitchFacts, port: Port) -> bool:
    """Return whether the port links to another managed switch, and so needs the VLAN tagged.

    Such a link also carries the LAN, untagged, since RSTP may block that switch's own uplink.
    """
    far = survey.far_end(facts, port)
    return isinstance(far, Socket) and survey.port(far) is not None


def outside(survey: Survey, facts: SwitchFacts) -> list[Port]:
    """Return the 200G network's ports in the main bridge that the VLAN lacks."""
    inside = (port for port in survey.fabric_ports(facts) if port.bridge == facts.main_bridge)
    return [port for port in inside if not _is_member(facts, port)]


def _is_member(facts: SwitchFacts, port: Port) -> bool:
    row = facts.row(VLANS, OWN_ROW)
    if not (row and port.bridge == row.get("bridge") and _filters(facts, port.bridge)):
        return False
    is_tagged = port.label in row.get("tagged", "").split(",")
    return is_tagged or port.member.get("pvid") == row.get("vlan-ids")


def joining(survey: Survey, facts: SwitchFacts, ports: list[Port], vlan: int) -> list[Edit]:
    """Return the edits that put these ports in the main bridge and the VLAN.

    A node's port gets its bridge and its VLAN in one edit. Links between switches come last.
    """
    main = facts.main_bridge or "bridge"
    trunks = [port for port in survey.fabric_ports(facts) if _is_tagged(survey, facts, port)]
    row: Values = {"bridge": main, "vlan-ids": str(vlan)}
    row |= {"tagged": ",".join(port.label for port in trunks)} if trunks else {}
    edits = ensure(facts, BRIDGES, {"name": main}, {"disabled": "false", "vlan-filtering": "true"})
    edits += ensure(facts, VLANS, OWN_ROW, row)
    for port in sorted(ports, key=trunks.__contains__):
        values: Values = {"bridge": main, "hw": "true", "disabled": "false"}
        values |= {} if port in trunks else {"pvid": str(vlan)}
        edits += ensure(facts, MEMBERS, {"interface": port.label}, values)
    return edits
